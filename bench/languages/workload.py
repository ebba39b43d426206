"""ROUNDS COUNT: prints the thread's CPU time for each kind of block, in nanoseconds, as JSON. They take turns."""

import asyncio
import contextlib
import json
import statistics
import sys
import time

import weft


def empty(count: int) -> None:
    manager = contextlib.nullcontext()
    for _ in range(count):
        with manager:
            pass


def span(count: int) -> None:
    for index in range(count):
        with weft.span("bench:span", id=index):
            pass


def span_with_text(count: int) -> None:
    for index in range(count):
        with weft.span("bench:text", id=index, path="/orders/checkout"):
            pass


def span_in_coroutine(count: int) -> None:
    async def spans() -> None:
        for index in range(count):
            with weft.span("bench:task", id=index):
                pass

    asyncio.run(spans())


def event(count: int) -> None:
    for index in range(count):
        weft.event("bench:event", id=index)


def main() -> None:
    rounds, count = map(int, sys.argv[1:])
    costs: dict[str, list[float]] = {}
    for _ in range(rounds):
        for block in (empty, span, span_with_text, span_in_coroutine, event):
            start_ns = time.thread_time_ns()
            block(count)
            costs.setdefault(block.__name__, []).append((time.thread_time_ns() - start_ns) / count)
    print(json.dumps({name: statistics.median(each) for name, each in costs.items()}))


main()
