"""Reads Arrow's C structures with ctypes, as the ordinary tests have no Arrow library."""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_void_p


class Schema(ctypes.Structure):
    pass


class Array(ctypes.Structure):
    pass


class Stream(ctypes.Structure):
    pass


def ending_of(kind):
    links = [("children", POINTER(POINTER(kind))), ("dictionary", c_void_p)]
    return [*links, ("release", CFUNCTYPE(None, POINTER(kind))), ("private_data", c_void_p)]


Schema._fields_ = [
    *((name, c_char_p) for name in ("format", "name", "metadata")),
    *((name, c_int64) for name in ("flags", "n_children")),
    *ending_of(Schema),
]
Array._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    *ending_of(Array),
]
Stream._fields_ = [
    ("get_schema", CFUNCTYPE(c_int, POINTER(Stream), POINTER(Schema))),
    ("get_next", CFUNCTYPE(c_int, POINTER(Stream), POINTER(Array))),
    ("get_last_error", CFUNCTYPE(c_char_p, POINTER(Stream))),
    *ending_of(Stream)[2:],
]


def values_of(schema, array):
    count, form = array.length, schema.format.decode()

    def numbers(code, length, buffer=1):
        return struct.unpack(
            f"{length}{code}", ctypes.string_at(array.buffers[buffer], length * struct.calcsize(code))
        )

    def bits(buffer):
        packed = numbers("B", (count + 7) // 8, buffer)
        return [bool(packed[place // 8] >> place % 8 & 1) for place in range(count)]

    children = {
        schema.children[place][0].name.decode(): values_of(
            schema.children[place][0], array.children[place][0]
        )
        for place in range(schema.n_children)
    }
    if form == "+s":
        values = [{name: cells[place] for name, cells in children.items()} for place in range(count)]
    elif form in ("+l", "u", "z"):
        offsets = numbers("i", count + 1)
        whole = children["item"] if form == "+l" else ctypes.string_at(array.buffers[2], offsets[-1])
        values = [whole[begin:end] for begin, end in zip(offsets, offsets[1:], strict=False)]
        values = [value.decode() for value in values] if form == "u" else values
    else:
        values = bits(1) if form == "b" else numbers({"l": "q", "L": "Q", "g": "d"}[form], count)
    present = bits(0) if array.buffers[0] else [True] * count
    assert present.count(False) == array.null_count
    return [value if is_present else None for value, is_present in zip(values, present, strict=True)]


def batches_of(stream):
    """Each is a list of dicts. They are decoded after the stream's release, which they must outlive."""
    schema, arrays = Schema(), [Array()]
    try:
        status = stream.get_schema(byref(stream), byref(schema))
        while (
            not (status := status or stream.get_next(byref(stream), byref(arrays[-1]))) and arrays[-1].release
        ):
            arrays.append(Array())
        if status:
            raise OSError(status, stream.get_last_error(byref(stream)).decode())
    finally:
        stream.release(byref(stream))
    batches = [values_of(schema, array) for array in arrays[:-1]]
    for exported in (schema, *arrays[:-1]):
        exported.release(byref(exported))
        assert not exported.release
    return batches


def stream_in(capsule):
    pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return Stream.from_address(pointer(capsule, b"arrow_array_stream"))


def rows_of(table):
    capsule = table.__arrow_c_stream__()
    return [row for batch in batches_of(stream_in(capsule)) for row in batch]
