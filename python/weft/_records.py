"""What a reader gives. All of it is plain data, which can be kept, copied and pickled."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Frame(NamedTuple):
    """One frame of a stack. `file`, `line` and inlined frames need `open(..., lines=True)`."""

    address: int
    symbol: str | None
    offset: int
    module: str | None
    module_path: str | None
    module_address: int | None
    file: str | None
    line: int | None
    is_inlined: bool


@dataclass(slots=True)
class Event:
    """One event. What the trace does not say is None."""

    name: str
    time_ns: int | None
    cpu: int | None
    pid: int | None
    tid: int | None
    comm: str | None
    fields: dict[str, Any]
    context: dict[str, Any]
    message: str | None
    trace: int
    instance: str | None

    def __getitem__(self, name: str) -> Any:
        """A field, or else a context."""
        if name in self.fields:
            return self.fields[name]
        if name in self.context:
            return self.context[name]
        raise KeyError(f"{self.name} has no field {name!r}; it has {[*self.fields, *self.context]}")

    def __contains__(self, name: str) -> bool:
        return name in self.fields or name in self.context

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    @property
    def user_stack(self) -> tuple[Frame, ...]:
        """Innermost first; empty if none was recorded."""
        frames: tuple[Frame, ...] = self.context.get("callstack_user", ())
        return frames

    @property
    def kernel_stack(self) -> tuple[Frame, ...]:
        frames: tuple[Frame, ...] = self.context.get("callstack_kernel", ())
        return frames


class Loss(NamedTuple):
    """Events that the tracer dropped between two times. `events` is None if it did not count them."""

    begin_ns: int
    end_ns: int
    events: int | None
    packets: int
    trace: int
    cpu: int | None
    pid: int | None
    tid: int | None


class Field(NamedTuple):
    """`labels` are an enumeration's: each a name, and the lowest and highest value that it stands for."""

    name: str
    kind: str
    bits: int
    labels: tuple[tuple[str, int, int], ...]


class EventType(NamedTuple):
    """A kind of event. Several can have one name: in different traces, or with different fields."""

    name: str
    trace: int
    purpose: str
    fields: tuple[Field, ...]
    context: tuple[Field, ...]


class TraceInfo(NamedTuple):
    """`complete` is False for a recording that has not ended properly; damage is found by reading."""

    path: str
    format: str
    clock: str | None
    counts_from_epoch: bool
    offset_ns: int
    complete: bool
    environment: dict[str, str]
