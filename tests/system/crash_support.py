"""The programs that crash, and what `weft explain` and `weft origin` say of them."""

import json
import re

from harness import weft
from itrace_support import PROGRAMS, itrace

SOURCES = [
    PROGRAMS / "crashes" / name
    for name in ("crashes.c", "heap.c", "objects.cpp", "unsafe_code.rs", "strays.c", "variables.cpp")
]
C, HEAP, CPP, RUST, STRAYS, VARIABLES = SOURCES
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]
UNGUARDED = "-fno-stack-protector", "-U_FORTIFY_SOURCE"


def crash_of(*command, options=("--memory",)):
    itrace(*options, "--", *command, status=None)
    return json.loads(weft("explain", "--json").stdout)["crash"]


def marks(execution):
    """The comments that end the lines on its stack, innermost first."""
    found = []
    for frame in execution["stack"]:
        for source in SOURCES:
            if frame.get("file") == str(source) and frame["line"]:
                found += re.findall(r"// (\w+)$", source.read_text().splitlines()[frame["line"] - 1])
    return found


def route(result):
    """The marks of the stores in its origin, without repeats."""
    return list(dict.fromkeys(mark for store in result["origin"] for mark in marks(store)[:1]))


def store_at(result, mark):
    return next(store for store in result["origin"] if marks(store)[:1] == [mark])


def origin(*arguments):
    return json.loads(weft("origin", "--json", *arguments).stdout)
