"""Spans that do not nest on one thread: those of C++ coroutines, and of fibres."""

import json

import perfetto_oracle
import pytest
from convert_support import convert
from harness import events, program, weft
from tracepoint_support import PROGRAMS, STRICT, compile_program, names_and_fields

TURNS = program("taking_turns")
WAYS = ["coroutines", "moving-coroutines", "destroyed-coroutines", "fibres", "moving-fibres", "copied-fibres"]


def true_spans():
    """Each request's two times, by the event that the program emits after an end."""
    begins, spans = {}, {}
    for event in events():
        if event["event"] == "test:request_begin":
            begins[event["fields"]["id"]] = event["ts"]
        elif event["event"] == "test:request_end":
            end = event["ts"]
        elif event["event"] == "test:finished":
            spans[event["fields"]["id"]] = (begins[event["fields"]["id"]], end)
    assert len(spans) == 3
    return spans


def explained_spans(trace="weft.trace"):
    spans = json.loads(weft("explain", trace, "--span", "request", "--json").stdout)["spans"]
    return {
        span["fields"]["id"]: (span["begin_ns"], span["begin_ns"] + span["duration_ns"]) for span in spans
    }


@pytest.mark.parametrize("way", WAYS)
def test_each_end_belongs_to_its_own_beginning(way):
    weft("record", "--", TURNS, way)
    expected = true_spans()
    assert explained_spans() == expected

    convert("weft.trace", "x.pftrace")
    slices = [found for found in perfetto_oracle.read("x.pftrace").slices if found.name == "test:request"]
    assert {found.arguments["id"]: (found.begin, found.end) for found in slices} == expected

    for copy in ("x.dat", "x.trace"):
        convert("weft.trace", copy)
        assert explained_spans(copy) == expected
    convert("weft.trace", "-e", "test:request_begin", "--filter", "id == 0", "first.trace")
    assert explained_spans("first.trace") == {0: expected[0]}


@pytest.mark.parametrize(
    ("compiler", "level"), [("g++", "-O0"), ("clang++-19", "-O0"), ("clang++-19", "-O3")]
)
def test_a_token_outlives_a_suspension_under_each_compiler(compiler, level):
    built = compile_program(
        compiler, "-std=c++20", level, *STRICT, "-Wold-style-cast", PROGRAMS / "taking_turns.cpp"
    )
    weft("record", "--", built, "moving-coroutines")
    assert explained_spans() == true_spans()


@pytest.mark.parametrize("way", ["coroutines", "fibres"])
def test_a_profile_lasts_until_the_last_span_ends(way):
    weft("record", "--context", "callstack-user", "--", TURNS, way)
    assert json.loads(weft("profile", "-e", "work", "--span", "request", "--json").stdout)["total"] == 3


def test_a_profile_says_that_spans_have_moved():
    weft("record", "--context", "callstack-user", "--", TURNS, "moving-coroutines")
    assert (
        "3 spans ended on another thread" in weft("profile", "-e", "accept_end", "--span", "request").stderr
    )


@pytest.mark.parametrize("way", ["moving-coroutines", "fibres"])
def test_a_filter_keeps_the_end_of_the_span_that_it_passes(way):
    weft("record", "-u", "test:request", "--filter", "id == 0", "-u", "test:finished", "--", TURNS, way)
    assert [name for name, _ in names_and_fields()] == [
        "test:request_begin",
        "test:request_end",
        *["test:finished"] * 3,
    ]


@pytest.mark.parametrize("way", ["moving-coroutines", "moving-fibres"])
def test_a_trigger_times_a_span_that_moves(way):
    assert (
        "request took"
        in weft("record", "--overwrite", "--snapshot-on", "request>1ms", "--", TURNS, way).stderr
    )


def test_a_token_is_no_field():
    weft("record", "--", TURNS, "fibres")
    assert "span_token" not in weft("report").stdout + weft("list", TURNS).stdout
    assert list(events("-e", "request_end")[0]["context"]) == ["span_token"]
