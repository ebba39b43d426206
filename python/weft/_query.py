"""Which events of which traces a reader stands for."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import SupportsIndex

Ids = SupportsIndex | Iterable[SupportsIndex]


def checked_integer(name: str, value: SupportsIndex, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes integers, not {type(value).__name__}") from None
    if abs(number) >> (bits - 1):
        raise ValueError(f"{name} is out of range: {number}")
    return number


def checked_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    value.encode()  # Refuses lone surrogates.
    return value


@dataclass(frozen=True)
class Query:
    """The counterpart of Query in binding/cursor.hpp. An empty group matches no event."""

    paths: tuple[bytes, ...]
    is_live: bool = False
    offsets_ns: tuple[tuple[int, int], ...] = ()
    symbol_folders: tuple[bytes, ...] = ()
    wants_lines: bool = False
    groups: tuple[tuple[str, ...], ...] = ()
    filters: tuple[tuple[str | None, str], ...] = ()
    cpus: tuple[int, ...] = ()
    pids: tuple[int, ...] = ()
    begin_ns: int = -(2**63)
    end_ns: int = 2**63 - 1
    is_reverse: bool = False

    def picks_events(self) -> bool:
        """Whether it selects by anything but time."""
        return bool(self.groups or self.filters or self.cpus or self.pids)

    def with_events(self, patterns: Iterable[str]) -> "Query":
        group = tuple(checked_text("an event's name", pattern) for pattern in patterns)
        return replace(self, groups=(*self.groups, group))

    def with_filter(self, conditions: str | Mapping[str, str]) -> "Query":
        added: list[tuple[str | None, str]]
        if isinstance(conditions, Mapping):
            added = [
                (checked_text("an event's name", events), checked_text("a filter", condition))
                for events, condition in conditions.items()
            ]
        else:
            added = [(None, checked_text("a filter", conditions))]
        return replace(self, filters=(*self.filters, *added))

    def with_cpus(self, cpus: Ids) -> "Query":
        wanted = {
            checked_integer("cpus", cpu, 32) for cpu in (cpus if isinstance(cpus, Iterable) else [cpus])
        }
        kept = tuple(wanted.intersection(self.cpus or wanted))
        return replace(self, cpus=kept) if kept else self.with_events(())

    def with_pids(self, pids: Ids) -> "Query":
        wanted = tuple(
            checked_integer("pids", pid) for pid in (pids if isinstance(pids, Iterable) else [pids])
        )
        if not wanted:
            return self.with_events(())
        if not self.pids:
            return replace(self, pids=wanted)
        # One list may name a process and the other its thread, so they cannot be intersected.
        raise ValueError("pids have been selected already; select them once, from a wider reader")

    def with_times(self, begin_ns: SupportsIndex | None, end_ns: SupportsIndex | None) -> "Query":
        begin = Query.begin_ns if begin_ns is None else checked_integer("begin_ns", begin_ns)
        end = Query.end_ns if end_ns is None else checked_integer("end_ns", end_ns)
        if begin > end:
            raise ValueError("end_ns is before begin_ns")
        begin, end = max(begin, self.begin_ns), min(end, self.end_ns)
        return replace(self, begin_ns=begin, end_ns=end) if begin <= end else self.with_events(())
