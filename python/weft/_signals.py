"""A signal's handler can run, and raise, while weft makes text of a value."""

import signal
import traceback
from types import TracebackType


def passes_through_handler(error_traceback: TracebackType | None) -> bool:
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error_traceback))
