"""--probe with a glob."""

import os

import pytest
from harness import info, require_tool, run
from probe_support import PROGRAMS, build, fields_of, probed_calls, record_probes

LIBRARY = """__attribute__((noinline)) static int parse_digit(volatile int size) { return size + 1; }
    int parse_body(int size) { return parse_digit(size) * 2; }"""


@pytest.fixture(scope="module", params=["g++", "clang++-19"])
def subject(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("globs")
    (folder / "foo.c").write_text(LIBRARY)
    library = build("gcc -O1 -g -shared -fPIC", folder / "foo.c", output=folder / "libfoo.so")
    return build(f"{request.param} -O1 -g", PROGRAMS / "globs.cpp", library, output=folder / "subject")


def called(subject, *globs, **settings):
    """The names of the calls, each of which must have ended, and weft's warnings."""
    result = record_probes(globs, subject, **settings)
    assert result.stdout == run(subject).stdout
    calls = probed_calls()
    assert all(end for _, _, end in calls)
    return [name for name, _, _ in calls], [line for line in result.stderr.splitlines() if "warning" in line]


def test_a_namespace(subject):
    names, warnings = called(subject, "shop::*")
    operators = [f"shop::Money::operator{sign}" for sign in ("*", "+", "[]")]
    assert names == [*operators, "shop::price", "shop::price", "shop::twice<int>"]
    assert fields_of("probe:shop::price_begin") == [{"count": 1}, {"item": "tea"}]
    assert any("inlined, of shop::Money::operator*=" in line for line in warnings)


def test_libraries_are_searched_and_data_is_skipped(subject):
    names, warnings = called(subject, "parse_*")
    assert names == ["(anonymous namespace)::parse_header", "parse_body"]
    assert len(warnings) == 1 and "skips parse_table" in warnings[0]
    assert called(subject, "libfoo.so:parse_*") == (["parse_body", "parse_digit"], [])
    assert called(subject, "parse_[cd]igi?") == (["parse_digit"], [])


def test_a_function_is_recorded_once_however_often_it_is_matched(subject):
    named = ["--probe", "parse_body", "--signature", "s32 bytes"]
    assert called(subject, "libfoo:parse_*", "parse_b*", options=named)[0] == ["parse_body", "parse_digit"]
    assert fields_of("parse_body_begin") == [{"bytes": 1}]


def test_names_with_stars_and_brackets_are_not_globs(subject):
    names, _ = called(subject, "operator*", "Money::operator[]", "price(char const*)")
    assert names == ["operator*", "Money::operator[]", "price"]


@pytest.mark.parametrize("subject", ["g++"], indirect=True)
@pytest.mark.parametrize(
    ("glob", "words"),
    [
        ("store::*", "no function or USDT probe matches 'store::*'"),
        ("*", "the limit for one glob is 500"),
        ("parse_t*", "matches only parse_table"),
        ("libc:strle?", "only chooses an implementation"),
        ("shop::Money::operator*=", "inlined into main"),
        ("kernel:*", "the limit for one glob is 500"),
    ],
)
def test_refusals(subject, glob, words):
    assert words in record_probes([glob], subject, status=125).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("glob", ["usdt:python:gc__*", "python:gc__*", "gc__*", "python3:gc__*"])
def test_usdt_probes(glob):
    require_tool("/usr/bin/python3")
    record_probes([glob, "python:gc__start"], "/usr/bin/python3", "-Sc", "import gc; gc.collect()")
    counts = info()["counts"]
    assert set(counts) == {"python:gc__start", "python:gc__done"} and len(set(counts.values())) == 1
