"""weft.span as a decorator. The wrapper is the same kind of function, since frameworks look at that."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._tracing import span

Function = Callable[..., Any]
NewSpan = Callable[[], span]


def _wrap_function(new_span: NewSpan, function: Function) -> Function:
    def traced(*arguments: Any, **keywords: Any) -> Any:
        with new_span():
            return function(*arguments, **keywords)

    return traced


def _wrap_coroutine(new_span: NewSpan, function: Function) -> Function:
    async def traced(*arguments: Any, **keywords: Any) -> Any:
        with new_span():
            return await function(*arguments, **keywords)

    return traced


def _wrap_generator(new_span: NewSpan, function: Function) -> Function:
    def traced(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with new_span():
            return (yield from function(*arguments, **keywords))

    return traced


def _wrap_async_generator(new_span: NewSpan, function: Function) -> Function:
    async def traced(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        # What `yield from` would do, if an asynchronous generator could use it.
        with new_span():
            inner = function(*arguments, **keywords)
            # The event loop would otherwise close both generators at once, as it shuts down.
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, lambda _: None)
            try:
                step = inner.asend(None)
            finally:
                sys.set_asyncgen_hooks(*hooks)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    return traced


def decorate(pattern: span, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(pattern, function.__func__))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"weft.span decorates a function or a method, not {function!r}")
    if inspect.iscoroutinefunction(function):
        wrap = _wrap_coroutine
    elif inspect.isasyncgenfunction(function):
        wrap = _wrap_async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _wrap_generator
    else:
        wrap = _wrap_function
    traced = functools.wraps(function)(wrap(pattern.__copy__, function))
    # Stacks show whether a coroutine's span is running by the name of its function, so wrappers must differ.
    traced.__code__ = traced.__code__.replace(co_name=f"weft.span.{traced.__qualname__}")
    return traced
