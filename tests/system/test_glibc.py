"""What is built here must also build and run with the oldest C library that weft supports."""

import re

import pytest
from harness import BUILD, WEFT, program, require_tool, run

pytestmark = pytest.mark.unsanitized

OLDEST = (2, 34)


def newer_symbols(path):
    """Each one's line in objdump's table, where ' w ' marks one that is weak."""
    require_tool("objdump")
    symbols = re.findall(r"(.*GLIBC_(\d+)\.(\d+).*)", run("objdump", "-T", path).stdout)
    assert symbols, path
    return [line for line, major, minor in symbols if (int(major), int(minor)) > OLDEST]


def test_the_tracepoint_library_links_without_anything_newer():
    assert [line for line in newer_symbols(program("hazards")) if " w " not in line] == []


def test_the_command_and_the_reader_need_nothing_newer():
    # Weak symbols count too, as the loader refuses a file for any version that it names.
    for path in [WEFT, BUILD / "lib/libweft.so", *BUILD.glob("python/weft/*.so")]:
        assert newer_symbols(path) == [], path
