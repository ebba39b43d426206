"""Builds programs to trace, and reads instruction traces."""

import atexit
import functools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, events, require_tool, run, weft

PROGRAMS = SOURCE / "tests/programs"
ENGINES = ["translate", "step"]
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}

needs_perf = pytest.mark.skipif(
    os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
    reason="the kernel refuses perf_event_open to this user",
)


@functools.cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="weft-itrace-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def build(source, *options, compiler="gcc"):
    """Compiles a file, named from tests/programs, once for each set of options."""
    source = PROGRAMS / source
    driver = COMPILERS[compiler][source.suffix == ".cpp"]
    require_tool(driver)
    output = Path(tempfile.mkdtemp(dir=_folder())) / source.stem
    run(driver, "-g", "-w", "-D_GNU_SOURCE", "-pthread", source, "-o", output, *options)
    return output


def itrace(*arguments, engine="translate", **options):
    result = weft("itrace", "--engine", engine, *arguments, **options)
    assert engine == "step" or "single-stepping" not in result.stderr, result.stderr
    return result


def instructions(*arguments):
    return [line for line in events("--instructions", *arguments) if "ip" in line]


def path_of(listing):
    """What two runs of a program must have in common, whatever ASLR did."""
    keys = "call", "depth", "module", "symbol", "bytes", "after_gap", "after_signal"
    return [(*map(line.get, keys), line["module"] and line["offset"]) for line in listing]


def ends(*arguments):
    return [event["fields"]["end"] for event in events("-e", "itrace:call_end", *arguments)]


def profile(*arguments):
    return json.loads(weft("profile", "--json", *arguments).stdout)


def functions(*arguments):
    return {function["symbol"]: function for function in profile(*arguments)["functions"]}


def depths_of(symbol, listing):
    """The depth of each entry into a function."""
    return [line["depth"] for line in listing if line["symbol"] == symbol and line["offset"] == 0]
