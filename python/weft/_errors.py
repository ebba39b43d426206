"""What goes wrong, and what is wrong with a trace."""

import os
import sys
import warnings
from types import FrameType
from typing import Any


def _printable(text: str) -> str:
    """Names from a trace must not be able to steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class Error(OSError):
    """A failure, with the errno value that is nearest in meaning. `cause` and `remedy` may be empty."""

    def __init__(self, errno: int, problem: str, cause: str = "", remedy: str = "") -> None:
        super().__init__(errno, problem)
        self.problem = problem
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return "; ".join(_printable(part) for part in (self.problem, self.cause, self.remedy) if part)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errno, self.problem, self.cause, self.remedy)


class TraceWarning(UserWarning):
    """Something is wrong with a trace, and reading goes on. `is_damage` means that a part was unreadable."""

    def __init__(self, path: str, offset: int | None, message: str, is_damage: bool) -> None:
        super().__init__(path, offset, message, is_damage)
        self.path = path
        self.offset = offset
        self.message = message
        self.is_damage = is_damage

    def __str__(self) -> str:
        place = self.path if self.offset is None else f"{self.path}, offset {self.offset}"
        return _printable(f"{place}: {self.message}")


class LossWarning(UserWarning):
    """The tracer dropped events in the part of a trace that was read."""


def warn(warning: Warning) -> None:
    """Attributes the warning to the first caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)
