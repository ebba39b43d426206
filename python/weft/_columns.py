"""Turns the memory that C++ has filled into NumPy's arrays and pandas's."""

import importlib
from typing import Any

from ._native import Buffer

RawColumn = tuple[str, str, Buffer, bytes, tuple[object, ...]]

# Each buffer is a mapping, of which a process can have only so many, so shorter columns are copied out.
_SMALL = 1 << 16


def require(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        package = name.partition(".")[0]
        if error.name != package:
            raise
        from_debian = f"install Debian's python3-{package}, or " if package in ("numpy", "pandas") else ""
        problem = f"this needs {package}; {from_debian}run: pip install {package}"
        raise ModuleNotFoundError(problem, name=package) from None


def _unpack(column: RawColumn) -> tuple[Any, Any]:
    """The values, and a mask of the absent ones if that is needed to tell them."""
    numpy = require("numpy")
    _, form, buffer, absences, objects = column
    words = numpy.frombuffer(buffer, "int64")
    if form == "object":
        return numpy.fromiter(objects, object, len(objects))[words], None
    if len(words) < _SMALL:
        words = words.copy()
    values = words != 0 if form == "bool" else words.view(form)
    return values, numpy.frombuffer(absences, bool).copy() if absences else None


def numpy_array(column: RawColumn) -> Any:
    values, absent = _unpack(column)
    return values if absent is None else require("numpy").ma.MaskedArray(values, absent)


def pandas_series(column: RawColumn) -> Any:
    pandas = require("pandas")
    values, absent = _unpack(column)
    if absent is not None:
        nullable = {"b": pandas.arrays.BooleanArray, "f": pandas.arrays.FloatingArray}
        values = nullable.get(values.dtype.kind, pandas.arrays.IntegerArray)(values, absent)
    # Given no type, pandas would look through the objects for dates.
    return pandas.Series(values, dtype=values.dtype, copy=False)
