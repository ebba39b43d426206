"""Checks the options of the analyses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import SupportsIndex

from ._query import checked_integer, checked_text

Patterns = str | Iterable[str]


def checked_count(name: str, value: SupportsIndex) -> int:
    count = checked_integer(name, value)
    if count < 1:
        raise ValueError(f"{name} must be 1 or more, not {count}")
    return count


def checked_patterns(name: str, patterns: Patterns) -> tuple[str, ...]:
    if isinstance(patterns, str | bytes) or not isinstance(patterns, Iterable):
        return (checked_text(name, patterns),)
    return tuple(checked_text(name, pattern) for pattern in patterns)


def checked_choice(name: str, value: str | None, *choices: str) -> str:
    """An empty string for None."""
    if value is not None and value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value or ""


@dataclass(frozen=True)
class ProfileRequest:
    """What binding/module.cpp reads for a profile. An empty string stands for the default."""

    view: str
    limit: int | None
    off_cpu: bool
    weight: str
    spans: tuple[str, ...]
    by: str
    frames: str
    call: int | None
    annotate: str | None
    instructions: bool
    slowest: str
