"""The reader. Each pass over its events has a cursor of its own, so passes cannot disturb each other."""

import contextlib
import enum
import errno
import json
import os
import pathlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Final, Literal, SupportsIndex

from . import _columns, _native, _parquet
from ._errors import Error, LossWarning, TraceWarning, warn
from ._options import Patterns, ProfileRequest, checked_choice, checked_count, checked_patterns
from ._query import Ids, Query, checked_integer, checked_text
from ._records import Event, EventType, Field, Frame, Loss, TraceInfo

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Flow(enum.Enum):
    """A callback ends `Reader.iterate` by returning STOP. Anything else goes on."""

    PROCEED = enum.auto()
    STOP = enum.auto()


STOP: Final = Flow.STOP


class _LossTotal:
    def __init__(self) -> None:
        self.events = self.packets = self.uncounted = 0

    def add(self, loss: Loss) -> None:
        self.events += loss.events or 0
        self.packets += loss.packets
        self.uncounted += loss.events is None and not loss.packets

    def report(self) -> None:
        amounts = {"event": self.events, "packet": self.packets, "uncounted run": self.uncounted}
        parts = [f"{count:,} {unit}{'s' * (count != 1)}" for unit, count in amounts.items() if count]
        if parts:
            warn(LossWarning(f"the tracer lost {' and '.join(parts)}; Reader.losses() says when"))


def _take_losses(cursor: _native.Cursor) -> list[Loss]:
    return _issue_warnings(*cursor.take_notices())


def _issue_warnings(losses: Iterable[Any], warnings: Iterable[Any]) -> list[Loss]:
    for warning in warnings:
        warn(TraceWarning(*warning))
    return [Loss(*loss) for loss in losses]


def checked_names(names: Iterable[str] | None) -> list[str] | None:
    return None if names is None else list(checked_patterns("a column's name", names))


@dataclass(frozen=True, eq=False)
class ArrowTable:
    """A table for pyarrow, DuckDB, Polars and whatever else reads Arrow streams. Made by `Reader.arrow`.

    It holds no rows. Each stream that is taken from it reads the traces afresh.
    """

    _reader: "Reader"
    _table: str
    _names: list[str] | None
    _has_origin: bool

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The columns keep their own types, as the protocol allows."""
        reader, lost = self._reader, _LossTotal()

        def watch(losses: Iterable[Any], warnings: Iterable[Any], is_at_end: bool) -> None:
            reader._check_open()
            for loss in _issue_warnings(losses, warnings):
                lost.add(loss)
            if is_at_end:
                lost.report()

        reader._check_open()
        query = replace(reader._query, is_live=False)
        return _native.open_arrow(query, self._table, self._names, self._has_origin, watch)


class Reader:
    """The events of some traces, merged by time. Made by `weft.open` and `Reader.select`.

    Every loop, `iterate` and table starts at the first event. They can be nested, or run in several threads.
    """

    def __init__(self, query: Query, parent: "Reader | None" = None) -> None:
        self._query = query
        self._ancestors: tuple[Reader, ...] = () if parent is None else (parent, *parent._ancestors)
        self._cursors: set[_native.Cursor] = set()
        self._is_closed = False
        self._followers: list[tuple[str, Callable[[Event], object]]] = []
        self._loss_followers: list[Callable[[Loss], object]] = []

    @contextlib.contextmanager
    def _cursor(self, query: Query) -> Iterator[_native.Cursor]:
        self._check_open()
        cursor = _native.open_cursor(query, Frame)
        owners = (self, *self._ancestors)
        try:
            for owner in owners:
                owner._cursors.add(cursor)
            self._check_open()  # Another thread may have closed it meanwhile.
            yield cursor
        finally:
            cursor.close()
            for owner in owners:
                owner._cursors.discard(cursor)

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("the reader is closed")

    def _check(self, query: Query) -> None:
        """Raises now what a pass would raise at its start."""
        with self._cursor(query):
            pass

    def _read(self, query: Query, gives_losses: bool = False) -> Generator[Any, None, None]:
        lost = _LossTotal()
        with self._cursor(query) as cursor:
            read = cursor.next
            try:
                while (item := read()) is not None:
                    if item:
                        yield Event(*item)
                    elif gives_losses:
                        yield from _take_losses(cursor)
                    else:
                        for loss in _take_losses(cursor):
                            lost.add(loss)
            except GeneratorExit:
                pass
        lost.report()

    def __iter__(self) -> Iterator[Event]:
        self._check_open()
        return self._read(self._query)

    def __reversed__(self) -> Iterator[Event]:
        self._check_open()
        return self._read(replace(self._query, is_reverse=True))

    def select(
        self,
        *events: str,
        filter: str | Mapping[str, str] | None = None,
        cpus: Ids | None = None,
        pids: Ids | None = None,
        begin_ns: SupportsIndex | None = None,
        end_ns: SupportsIndex | None = None,
    ) -> "Reader":
        """A new reader of those of this one's events that meet every condition given.

        `events` are names, systems or globs. `filter` is in the kernel's syntax, or maps events to such
        conditions. `pids` match a pid or a tid. Both times are included.
        """
        query = self._query.with_times(begin_ns, end_ns)
        if filter is not None:
            query = query.with_filter(filter)
        if cpus is not None:
            query = query.with_cpus(cpus)
        if pids is not None:
            query = query.with_pids(pids)
        if events:
            query = query.with_events(events)
        self._check(query)
        return Reader(query, self)

    def follow(self, events: str, callback: Callable[[Event], object]) -> None:
        """Has `iterate` call back for the events that a name, system or glob matches."""
        self._check(self._query.with_events([events]))
        self._followers.append((events, _checked_callback(callback)))

    def follow_losses(self, callback: Callable[[Loss], object]) -> None:
        """Has `iterate` call back for each loss, in place of a LossWarning."""
        self._check_open()
        self._loss_followers.append(_checked_callback(callback))

    def iterate(self, callback: Callable[[Event], object] | None = None) -> Flow:
        """Calls each event's followers in the order added, and then `callback`.

        Returns STOP if one of them did, once the others have seen that event.
        """
        followers, loss_followers = list(self._followers), list(self._loss_followers)
        query = self._query
        if callback is not None:
            _checked_callback(callback)
        elif followers or loss_followers:
            query = query.with_events(events for events, _ in followers)
        else:
            raise Error(
                errno.EINVAL, "there is nothing to call", "", "follow an event first, or pass a callback"
            )

        routes: dict[str | None, list[Callable[[Any], object]]] = {None: loss_followers}
        with contextlib.closing(self._read(query, gives_losses=bool(loss_followers))) as items:
            for item in items:
                name = item.name if type(item) is Event else None
                if name not in routes:
                    routes[name] = [
                        follower
                        for events, follower in followers
                        if events == name or _native.matches(events, item.name)
                    ] + ([] if callback is None else [callback])
                stops = False
                for follower in routes[name]:
                    stops |= follower(item) is STOP
                if stops:
                    return STOP
        return Flow.PROCEED

    def _table(
        self, events: str | None, names: Iterable[str] | None, table: str | None
    ) -> list[_columns.RawColumn]:
        if events is not None and table is not None:
            raise ValueError("give events or a table, not both")
        query = replace(self._query, is_live=False)
        lost = _LossTotal()
        with self._cursor(query if events is None else query.with_events([events])) as cursor:
            columns = cursor.columns(
                checked_names(names), table if table is None else checked_text("table", table)
            )
            for loss in _take_losses(cursor):
                lost.add(loss)
        lost.report()
        return columns

    def columns(
        self, events: str | None = None, names: Iterable[str] | None = None, *, table: str | None = None
    ) -> "dict[str, NDArray[Any]]":
        """The matching events as a NumPy array for each column, or for each of `names`.

        `table` is one of `weft query`'s, such as "spans", in place of events.
        """
        _columns.require("numpy")
        return {column[0]: _columns.numpy_array(column) for column in self._table(events, names, table)}

    def dataframe(
        self, events: str | None = None, names: Iterable[str] | None = None, *, table: str | None = None
    ) -> "pandas.DataFrame":
        """The same as `columns`, for pandas."""
        frame_class = _columns.require("pandas").DataFrame
        series = {column[0]: _columns.pandas_series(column) for column in self._table(events, names, table)}
        return frame_class(series, copy=False)

    def arrow(
        self, table: str = "events", names: Iterable[str] | None = None, *, origin: bool = False
    ) -> ArrowTable:
        """One of `tables`, or the events that a system or a glob matches, as Arrow streams.

        `names` picks columns. Otherwise `origin` adds `host` and `trace`, which several traces always have.
        """
        made = ArrowTable(self, checked_text("table", table), checked_names(names), bool(origin))
        made.__arrow_c_stream__()  # Raises now what reading it would raise at its start.
        return made

    def to_parquet(self, folder: Path, tables: Patterns | None = None) -> dict[str, int]:
        """Writes a file in a subfolder for each table, with `host` and `trace`; returns the numbers of rows.

        Other traces can be added to the same folder. Without `tables`, it writes all but the kinds of event that
        do not occur.
        """
        occurring: set[str] = set()
        with contextlib.closing(self._read(replace(self._query, is_live=False), gives_losses=True)) as items:
            first_ns = next((item.time_ns for item in items if type(item) is Event), None)
        if tables is None:
            for batch in _parquet.batches_of(self.arrow("events", "event")):
                occurring.update(batch[0].unique().to_pylist())
            fixed = set(self.tables) - {event_type.name for event_type in self.event_types}
            kept = occurring | ({"events"} if self._query.picks_events() else fixed)
            tables = [name for name in self.tables if name in kept]
        chosen = {name: self.arrow(name, origin=True) for name in checked_patterns("tables", tables)}
        # Writing the same rows again replaces them, but a later recording under the same path does not.
        file = (
            _parquet.digest((self._query, [trace.environment for trace in self.traces], first_ns))
            + ".parquet"
        )
        top = pathlib.Path(os.fsdecode(folder))
        return {
            name: _parquet.write(table, top / _parquet.folder_name(name) / file)
            for name, table in chosen.items()
        }

    def _analyse(self, run: Callable[[_native.Cursor], str], lines: bool | None = None) -> dict[str, Any]:
        query = replace(self._query, is_live=False)
        if lines is not None:
            query = replace(query, wants_lines=bool(lines))
        if len(query.groups) > 1 or () in query.groups:
            # An analysis takes its events from the native reader, which has one list of them.
            names = tuple({event_type.name for event_type in self.event_types})
            if not names:
                raise Error(errno.ENODATA, "the selection holds no event", "", "select more")
            query = replace(query, groups=(names,))
        with self._cursor(query) as cursor:
            text = run(cursor)
            _take_losses(cursor)  # Issues the warnings.
        result: dict[str, Any] = json.loads(text)
        return result

    def explain(
        self,
        *,
        top: SupportsIndex = 10,
        span: Patterns = (),
        filter: str | None = None,
        between: tuple[str, str] | None = None,
        key: str = "",
        begin_ns: SupportsIndex | None = None,
        end_ns: SupportsIndex | None = None,
    ) -> dict[str, Any]:
        """Why the `top` slowest spans were slow, as `weft explain --json` gives it.

        `span` and `filter` choose spans, by name and by their beginning. `between` makes spans of any two events,
        paired by their thread or by the field `key`. The reader may select by time alone.
        """
        count, spans = checked_count("top", top), checked_patterns("span", span)
        condition = "" if filter is None else checked_text("a filter", filter)
        pair = checked_patterns("between", () if between is None else between)
        if len(pair) != 2 and (pair or key):
            raise ValueError("between takes two events, and a key goes with it")
        pairing = (*pair, checked_text("a key", key)) if pair else ()
        selected = Reader(self._query.with_times(begin_ns, end_ns), self)
        return selected._analyse(lambda cursor: cursor.explain(count, spans, condition, pairing))

    def origin(
        self,
        target: str | SupportsIndex,
        *,
        size: SupportsIndex | None = None,
        before: SupportsIndex | None = None,
    ) -> dict[str, Any]:
        """Where the value of a variable or at an address came from, as `weft origin --json` gives it."""
        text = checked_text("target", target) if isinstance(target, str) else hex(target)
        count = None if size is None else checked_count("size", size)
        index = None if before is None else checked_integer("before", before) % 2**64
        return self._analyse(lambda cursor: cursor.origin(text, count, index))

    def profile(
        self,
        *,
        tree: bool = False,
        callers: bool = False,
        limit: SupportsIndex | None = None,
        off_cpu: bool = False,
        weight: str = "",
        span: Patterns = (),
        by: Literal["thread", "event"] | None = None,
        frames: Literal["all", "user", "own"] | None = None,
        lines: bool | None = None,
        call: SupportsIndex | None = None,
        annotate: str | None = None,
        instructions: bool = False,
        slowest: str = "",
        event: Patterns = (),
        filter: str | Mapping[str, str] | None = None,
        cpus: Ids | None = None,
        pids: Ids | None = None,
        begin_ns: SupportsIndex | None = None,
        end_ns: SupportsIndex | None = None,
    ) -> dict[str, Any]:
        """Where CPU time, waiting, events or instructions went, as `weft profile --json` gives it.

        The arguments are the command's options. Those from `event` on narrow the reader as in `select`.
        """
        request = ProfileRequest(
            view="callers" if callers else "tree" if tree else "functions",
            limit=None if limit is None else checked_count("limit", limit),
            off_cpu=bool(off_cpu),
            weight=checked_text("weight", weight),
            spans=checked_patterns("span", span),
            by=checked_choice("by", by, "thread", "event"),
            frames=checked_choice("frames", frames, "all", "user", "own"),
            call=None if call is None else checked_count("call", call),
            annotate=None if annotate is None else checked_text("annotate", annotate),
            instructions=bool(instructions),
            slowest=checked_text("slowest", slowest),
        )
        events = checked_patterns("event", event)
        selected = self.select(*events, filter=filter, cpus=cpus, pids=pids, begin_ns=begin_ns, end_ns=end_ns)
        return selected._analyse(lambda cursor: cursor.profile(request), lines)

    def losses(self) -> list[Loss]:
        """Reads the trace for the places where the tracer dropped events that may have been selected."""
        with self._cursor(replace(self._query, is_live=False).with_events(())) as cursor:
            cursor.columns([])
            return _take_losses(cursor)

    @property
    def traces(self) -> list[TraceInfo]:
        """In the order of the paths. `Event.trace` is an index into this."""
        with self._cursor(self._query) as cursor:
            return [TraceInfo(*trace) for trace in cursor.traces()]

    @property
    def event_types(self) -> list[EventType]:
        """Every selected kind of event that the traces declare, whether or not it occurs."""
        with self._cursor(self._query) as cursor:
            return [
                EventType(
                    name, trace, purpose, tuple(map(Field._make, own)), tuple(map(Field._make, context))
                )
                for name, trace, purpose, own, context in cursor.event_types()
            ]

    @property
    def tables(self) -> list[str]:
        """The names that `arrow` takes: those that every trace has, and then the selected kinds of event."""
        with self._cursor(replace(self._query, is_live=False)) as cursor:
            return list(cursor.table_names())

    @property
    def closed(self) -> bool:
        return any(reader._is_closed for reader in (self, *self._ancestors))

    def close(self) -> None:
        """Ends the passes of this reader, and of those selected from it. Events and columns stay valid."""
        self._is_closed = True
        for cursor in self._cursors.copy():
            cursor.close()

    def __enter__(self) -> "Reader":
        self._check_open()
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The traces and the selection, without the followers."""
        self._check_open()
        return Reader, (self._query,)

    def __repr__(self) -> str:
        return f"<weft.Reader of {', '.join(repr(os.fsdecode(path)) for path in self._query.paths)}>"


def _checked_callback(callback: Callable[[Any], object]) -> Callable[[Any], object]:
    if not callable(callback):
        raise TypeError(f"a callback must be callable, not {type(callback).__name__}")
    return callback


def absolute_paths(paths: Path | Iterable[Path]) -> Iterator[bytes]:
    """A pass may start after the working folder has changed."""
    for path in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
        name = os.fsencode(path)
        if not name or b"\0" in name:
            raise ValueError(f"{path!r} is not a path")
        yield name if os.path.isabs(name) else os.path.join(os.getcwdb(), name)


def open(
    *paths: Path | Iterable[Path],
    live: bool = False,
    offsets_ns: Mapping[int, int] | None = None,
    symbols: Path | Iterable[Path] = (),
    lines: bool = False,
) -> Reader:
    """Opens tracers' files, CTF traces and folders of CTF traces; with no path, weft.trace.

    With `live`, loops over one of weft's own traces wait for more until its recording ends. `offsets_ns` adds
    to the times of traces, by their index. `symbols` are more folders to find programs and debug files in,
    and `lines` gives frames their file, line and inlined functions.
    """
    query = Query(
        paths=tuple(name for path in paths or ["weft.trace"] for name in absolute_paths(path)),
        is_live=bool(live),
        offsets_ns=tuple(
            (checked_integer("offsets_ns", trace) % 2**64, checked_integer("offsets_ns", offset))
            for trace, offset in (offsets_ns or {}).items()
        ),
        symbol_folders=tuple(absolute_paths(symbols)),
        wants_lines=bool(lines),
    )
    if live and len(query.paths) != 1:
        raise ValueError("only one trace can be read live")
    reader = Reader(query)
    reader._check(query)
    return reader
