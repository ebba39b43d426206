"""Holds this version to every release in tests/compatibility: a later one may add, but not take away or change."""

import json
import lzma
import tarfile
from pathlib import Path

import pytest
from compatibility_support import answers_of, commands_and_flags, library_functions, python_names, use_of
from harness import SOURCE, run

RELEASES = sorted(path.parent for path in SOURCE.glob("tests/compatibility/*/interface.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def narrowed(now, then):
    """`now` without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_there_is_a_release_to_keep_to():
    assert RELEASES


@each_release
def test_its_traces_read_as_they_did(release):
    with tarfile.open(release / "traces.tar.xz") as archive:
        archive.extractall()
    stored = json.loads(lzma.decompress((release / "answers.json.xz").read_bytes()))
    assert sorted(stored) == sorted(path.name for path in Path().iterdir())
    for name, then in stored.items():
        assert then["events"] and narrowed(answers_of(Path(name)), then) == then, name


def promised(release, *prefixes):
    lines = {
        line for line in (release / "interface.txt").read_text().splitlines() if line.startswith(prefixes)
    }
    assert lines
    return lines


@each_release
def test_its_commands_and_flags_remain(release):
    assert promised(release, "command ", "flag ") - commands_and_flags() == set()


@pytest.mark.unsanitized
@each_release
def test_its_c_functions_remain(release):
    assert promised(release, "symbol weft_") - library_functions() == set()


@each_release
def test_uses_of_its_macros_and_cpp_functions_compile(release):
    """A function may become inline, or gain a parameter with a default, so its symbol is not compared."""
    headers = [f"#include <weft/{path.name}>" for path in (SOURCE / "include/weft").glob("*.hpp")]
    uses = map(use_of, sorted(promised(release, "macro ", "symbol weft::")))
    Path("uses.cpp").write_text("\n".join(["#include <weft/trace.h>", *headers, *uses, ""]))
    run("g++", "-std=c++20", "-fsyntax-only", "-I", SOURCE / "include", "uses.cpp")


@each_release
def test_its_python_names_remain(release):
    assert promised(release, "python ") - python_names() == set()
