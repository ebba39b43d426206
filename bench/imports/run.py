#!/usr/bin/python3
"""Times `weft info` on Perfetto's format, Chrome's JSON and ftrace's text, at one size and at ten times that."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "tests/system")]

from import_samples import marker, pb, trace  # type: ignore[import]  # noqa: E402
from measuring import figures, measure, options_parser  # noqa: E402

EVENTS = 500_000
# Each round has so many events, for each of which some microseconds pass.
ROUND = 1000
START_NS = 1 << 42


def kernel_trace(rounds: int) -> Iterator[bytes]:
    """As on a phone: eight CPUs in turn, each with compact switches and wake-ups, and atrace's markers."""
    names = [f"worker-{number}" for number in range(40)]
    count = ROUND * 3 // 10
    threads = tuple(number * 7 % 40 for number in range(count))
    tids, steps = tuple(1000 + thread for thread in threads), (10_000,) * (count - 1)
    columns = pb({5: names, 2: (1,) * count, 3: tids, 4: (120,) * count, 6: threads})
    columns += pb({8: tids, 9: (1,) * count, 10: (120,) * count, 11: threads, 12: (1,) * count})
    for number in range(rounds):
        cpu, start = number % 8, START_NS + number // 8 * count * 10_000
        texts = [text for index in range(ROUND // 5) for text in (f"B|900|draw layer{index % 50}", "E|900")]
        marks = [marker(start + index * 7000, 900 + cpu, text) for index, text in enumerate(texts)]
        compact = columns + pb({1: (start + cpu, *steps), 7: (start + 5000 + cpu, *steps)})
        yield trace([{10: 2, 1: {1: cpu, 2: marks, 4: compact}}])


def program_trace(rounds: int) -> Iterator[bytes]:
    """As from Perfetto's SDK: eight threads' slices, with interned names and an argument."""
    interned = {1: {1: 1, 2: "shop"}, 2: [{1: n + 1, 2: f"step{n}"} for n in range(50)], 3: {1: 1, 2: "id"}}
    clocks = {1: [{1: 6, 2: START_NS}, {1: 64, 2: 0, 3: 1}]}
    blocks = []
    for thread in range(1, 9):
        start = {10: thread, 13: 1, 6: clocks, 12: interned, 59: {58: 64, 11: {11: thread}}}
        yield trace([start, {10: thread, 60: {1: thread, 4: {1: 900, 2: 900 + thread}}}])
        pairs = [({9: 1, 3: 1, 10: n % 50 + 1, 4: {1: 1, 3: n}}, {9: 2}) for n in range(ROUND // 2)]
        blocks.append(
            trace({10: thread, 13: 2, 8: 999 + thread, 11: body} for pair in pairs for body in pair)
        )
    yield from (blocks[number % 8] for number in range(rounds))


def json_trace(rounds: int) -> Iterator[bytes]:
    """As from Chrome: each slice is one object, which is counted as one event here."""
    arguments = {"src_file": "../../ipc/ipc_mojo_bootstrap.cc", "src_func": "Accept"}
    event = {"pid": 900, "tid": "%d", "ts": "%d", "ph": "X", "cat": "toplevel", "name": "RunTask%d", "dur": 7}
    template = json.dumps(event | {"args": arguments}, separators=(",", ":")).replace('"%d"', "%d") + ",\n"
    yield b"["
    for number in range(rounds):
        start = START_NS // 1000 + number // 8 * ROUND * 10
        yield "".join(template % (900 + number % 8, start + n * 10, n % 50) for n in range(ROUND)).encode()


def text_trace(rounds: int) -> Iterator[bytes]:
    switch = "prev_comm=worker prev_pid=1001 prev_prio=120 prev_state=S ==> next_comm=shop next_pid=900 next_prio=120"
    messages = (f"sched_switch: {switch}", "sched_waking: comm=worker pid=1001 prio=120 target_cpu=001")
    for number in range(rounds):
        lines = (
            f"  worker-1001 [00{n % 8}] d..2. {number}.{n:06}: {messages[n % 2]}\n" for n in range(ROUND)
        )
        yield "".join(lines).encode()


def main() -> None:
    build = options_parser(__doc__).parse_args().build
    weft = build / "bin/weft"
    cases: list[tuple[str, Callable[[int], Iterator[bytes]], str]] = [
        ("Perfetto, the kernel's events", kernel_trace, ", target 3"),
        ("Perfetto, track events", program_trace, ", target 3"),
        ("Chrome's JSON", json_trace, ", target 1"),
        ("ftrace's text", text_trace, ""),
    ]
    for name, generate, target in cases:
        costs = []
        for count in (EVENTS, 10 * EVENTS):
            with tempfile.NamedTemporaryFile(dir=build) as file:
                file.writelines(generate(count // ROUND))
                file.flush()
                if figures(weft, "info", "--json", file.name)["events"] < count:
                    sys.exit(f"{name}: events are missing")
                costs.append(measure([weft, "info", file.name], 3))
        small, large = costs
        print(
            f"{name:<30}{10 * EVENTS / large.seconds / 1e6:5.1f} M events/s{target}; "
            f"{small.resident_mb:.0f} MB resident, and {large.resident_mb:.0f} MB at ten times the size",
            flush=True,
        )


if __name__ == "__main__":
    main()
