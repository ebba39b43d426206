"""Reads one table of many traces into a Spark DataFrame, with a task for each trace.

parts = weft.spark.read(spark, glob.glob("/traces/*"), "parts")
parts.groupBy("host", "cause").sum("ns").show()
print(weft.spark.problems(parts))
"""

import contextlib
import errno
import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import _reader
from ._columns import require
from ._errors import Error, LossWarning, TraceWarning, warn
from ._parquet import batches_of

__all__ = ["problems", "read"]

# The arguments of a TraceWarning.
_Problem = tuple[str, int | None, str, bool]

_problems_by_frame: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


class _ProblemSet:
    """How Spark adds up the tasks' problems. A task that runs again adds nothing new."""

    def zero(self, _: set[_Problem]) -> set[_Problem]:
        return set()

    def addInPlace(self, known: set[_Problem], more: set[_Problem]) -> set[_Problem]:
        if require("pyspark").TaskContext.get() is None:
            for problem in more - known:
                warn(TraceWarning(*problem))
        known |= more
        return known


def _spark_type(kind: Any) -> Any:
    """Spark has no unsigned integers."""
    pyarrow = require("pyarrow")
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_spark_type(kind.value_type))
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([(member.name, _spark_type(member.type)) for member in kind])
    return pyarrow.decimal128(20, 0) if kind == pyarrow.uint64() else kind


@contextlib.contextmanager
def _reporting(path: str, report: Callable[[set[_Problem]], object]) -> Iterator[None]:
    """Turns whatever is wrong with one trace into problems, and goes on."""
    found: set[_Problem] = set()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield
        except (OSError, require("pyarrow").ArrowException) as error:
            found.add((path, None, str(error), True))
    for issued in (one.message for one in caught):
        if isinstance(issued, TraceWarning):
            found.add((issued.path, issued.offset, issued.message, issued.is_damage))
        elif isinstance(issued, LossWarning):
            found.add((path, None, str(issued), False))
    report(found)


@dataclass(frozen=True)
class _Job:
    """What the tasks are sent."""

    table: str
    names: list[str] | None
    symbols: list[bytes]
    problems: Any

    def open(self, path: str) -> Any:
        return batches_of(_reader.open(path, symbols=self.symbols).arrow(self.table, self.names, origin=True))

    def columns(self, path: str) -> list[tuple[str, Any]] | None:
        with _reporting(path, self.problems.add), self.open(path) as batches:
            return [(column.name, _spark_type(column.type)) for column in batches.schema]
        return None

    def rows(self, path: str, schema: Any) -> Iterator[Any]:
        pyarrow = require("pyarrow")
        with _reporting(path, self.problems.add), self.open(path) as batches:
            for batch in batches:
                columns = [
                    batch[column.name].cast(column.type)
                    if column.name in batch.schema.names
                    else pyarrow.nulls(batch.num_rows, column.type)
                    for column in schema
                ]
                yield pyarrow.RecordBatch.from_arrays(columns, schema=schema)


def read(
    spark: Any,
    paths: _reader.Path | Iterable[_reader.Path],
    table: str,
    names: Iterable[str] | None = None,
    *,
    symbols: _reader.Path | Iterable[_reader.Path] = (),
) -> Any:
    """A DataFrame of a table of `weft query`, or of its named columns, with `host` and `trace`.

    Every executor needs weft, pyarrow and the paths. A trace that is damaged gives the rows that can be read,
    and a TraceWarning on the driver; see `problems`. It is an Error if none can be opened.
    """
    pyarrow, spark_types = require("pyarrow"), require("pyspark.sql.pandas.types")
    traces = list(dict.fromkeys(map(os.fsdecode, _reader.absolute_paths(paths))))
    if not traces:
        raise ValueError("no trace was named")
    context = spark.sparkContext
    found = context.accumulator(set(), _ProblemSet())
    job = _Job(table, _reader.checked_names(names), list(_reader.absolute_paths(symbols)), found)

    # An event's fields can differ from trace to trace. A column has the type that it has in the first.
    described = context.parallelize(traces).map(job.columns).collect()
    types: dict[str, Any] = {}
    for name, kind in (column for columns in described for column in columns or ()):
        types.setdefault(name, kind)
    readable = [path for path, columns in zip(traces, described, strict=True) if columns is not None]
    if not readable:
        cause = str(TraceWarning(*min(found.value, key=repr)))
        raise Error(errno.ENODATA, f"none of the traces gives the table '{table}'", cause)
    schema = pyarrow.schema(list(types.items()))

    def read_traces(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            for number in batch[0].to_pylist():
                yield from job.rows(readable[number], schema)

    numbers = spark.range(len(readable), numPartitions=len(readable))
    frame = numbers.mapInArrow(read_traces, spark_types.from_arrow_schema(schema))
    _problems_by_frame[frame] = found
    return frame


def problems(frame: Any) -> list[TraceWarning]:
    """What the tasks have so far found wrong with the traces of a DataFrame that `read` returned."""
    if frame not in _problems_by_frame:
        raise ValueError("this is not a DataFrame that weft.spark.read returned")
    return [TraceWarning(*problem) for problem in sorted(_problems_by_frame[frame].value, key=repr)]
