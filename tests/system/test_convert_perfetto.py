"""Perfetto's format, as protoc decodes it."""

import itertools
import os
import random
import struct
from collections import Counter
from pathlib import Path

import ctf_traces
import perfetto_oracle
import pytest
from convert_support import convert, random_ctf, span_trace
from explain_support import Timeline, explain
from harness import WEFT, events, program, require_tool, run, weft
from itrace_support import build, functions, itrace, profile
from kernel_support import require
from stack_support import SUBJECT, names

CORPUS = Path(os.environ.get("WEFT_CORPUS", ""))


def converted(*arguments):
    convert(*arguments, "x.pftrace")
    return perfetto_oracle.read("x.pftrace")


def lengths(trace):
    return sorted((found.name, found.begin, found.end) for found in trace.slices)


@pytest.mark.parametrize("marks", ["[]", "<>"])
def test_spans_that_overlap_keep_their_lengths(marks):
    begin, end = marks
    script = [
        (0, 1, "a" + begin, 1),
        (3, 1, "b" + begin, 2),
        (4, 1, "c<", 9),
        (5, 1, "a" + end, 1),
        (7, 1, "b" + end, 2),
        (8, 2, "c>", 9),
    ]
    trace = converted(span_trace("spans", script))
    assert lengths(trace) == [("t:a", 0, 5), ("t:b", 3, 7), ("t:c", 4, 8)]
    assert len({found.track["uuid"] for found in trace.slices}) == 3


@pytest.mark.parametrize("seed", range(4))
def test_random_spans_and_cuts(seed):
    chance = random.Random(seed)
    script, spans = [], []
    for number in range(40):
        begin, tid, marks = chance.randrange(100), chance.randint(1, 3), chance.choice(["[]", "<>"])
        end, name = begin + chance.choice([0, 1, 5, 40]), f"s{number}" if marks == "[]" else "keyed"
        script += [
            (begin, tid, name + marks[0], number),
            (end, tid if marks == "[]" else chance.randint(1, 3), name + marks[1], number),
        ]
        spans.append((f"t:{name}", begin, end))
    span_trace("spans", sorted(script, key=lambda line: line[0]))
    assert lengths(converted("spans")) == sorted(spans)
    cut = converted("spans", "--begin", "50ns", "--end", "60ns")
    assert (
        lengths(cut) == sorted(span for span in spans if span[1] <= 60 and span[2] >= 50) and not cut.instants
    )


def trace_of_many_kinds(count):
    """A scope, a keyed span, a counter and an instant of each number."""
    roles = {
        "_begin": "span-begin",
        "_end": "span-end",
        "k_begin": "keyed-begin",
        "k_end": "keyed-end",
        "c": "counter",
        "i": "",
    }
    body = """clock { name = monotonic; };
        stream { event.header := struct { u32 id; u64 timestamp; }; event.context := struct { u32 pid, tid; }; };"""
    data = b""
    for index, (number, (suffix, role)) in enumerate(itertools.product(range(count), roles.items())):
        body += f"""event {{ id = {index}; name = "s{number % 50}:e{number}{suffix}"; model.emf.uri = "weft:{role}";
            fields := struct {{ u64 {"value" if role == "counter" else "key"}; }}; }};"""
        data += struct.pack("<IQIIQ", index, index, 1, 1, number)
    return ctf_traces.write(f"kinds{count}", ctf_traces.tsdl(body), data)


@pytest.mark.unsanitized
@pytest.mark.parametrize("output", ["x.pftrace", "x.dat", "x.trace"])
def test_the_work_is_linear_in_the_kinds_of_event(output):
    require_tool("valgrind")

    def instructions(count):
        counting = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]
        run(
            *counting, WEFT, "convert", trace_of_many_kinds(count), "--begin", "2ns", "-o", f"{count}{output}"
        )
        return int(Path("counts").read_text().split("summary:")[1])

    assert instructions(600) < 4.5 * instructions(150)


def test_spans_with_one_end():
    script = [(1, 1, "a]", 0), (2, 1, "a[", 0), (3, 1, "thrown[", 0), (4, 1, "a]", 0), (5, 1, "a[", 0)]
    said = convert(span_trace("spans", script), "x.pftrace")
    assert "1 span: their beginning is not" in said and "1 span: their end is not" in said
    trace = perfetto_oracle.read("x.pftrace")
    assert [(found.name, found.begin, found.end) for found in trace.slices] == [
        ("t:a", 2, 4),
        ("t:thrown", 3, 4),
        ("t:a", 5, None),
    ]
    assert [found.name for found in trace.instants] == ["t:a_end"]


@pytest.mark.parametrize("selection", [[], ["-e", "app"], ["--begin", "250ns"], ["--begin", "700ns"]])
@pytest.mark.parametrize("gap", ["loss", "pause"])
def test_no_slice_is_joined_across_a_gap(gap, selection):
    timeline = Timeline()
    timeline.add(100, 1, "app:work_begin", 1)
    timeline.add(200, 1, "app:step_begin", 1)
    timeline.lose(300, 600, tid=1) if gap == "loss" else timeline.add(600, 0, "weft:resume", 300)
    timeline.add(800, 1, "app:work_end")
    timeline.add(900, 1, "app:work_begin", 2)
    timeline.add(950, 1, "app:work_end")
    timeline.write()
    cut = [] if "700ns" in selection else [("app:step", 200, 300), ("app:work", 100, 300)]
    assert lengths(converted("weft.trace", *selection)) == [*cut, ("app:work", 900, 950)]
    assert ("2 spans: a loss or a pause cuts" in convert("weft.trace", *selection, "x.pftrace")) == bool(cut)


def test_a_span_that_begins_among_lost_events_is_not_joined_to_a_later_end():
    timeline = Timeline()
    timeline.lose(100, 600, tid=1)
    for time, name, *values in [(200, "begin", 1), (210, "end"), (300, "begin", 2), (800, "end")]:
        timeline.add(time, 1, f"app:work_{name}", *values)
    timeline.write()
    assert lengths(converted("weft.trace")) == [("app:work", 200, 210), ("app:work", 300, 600)]
    assert [span["duration_ns"] for span in explain()["spans"]] == [10]


def test_a_name_that_looks_like_a_glob():
    script = [
        (0, 1, "op[", 0),
        (1, 1, "op]", 0),
        (2, 1, "o*[", 0),
        (3, 1, "a[", 0),
        (4, 1, "o*]", 0),
        (5, 1, "a]", 0),
    ]
    assert lengths(converted(span_trace("spans", script))) == [("t:a", 3, 5), ("t:o*", 2, 4), ("t:op", 0, 1)]
    assert [event["ts"] for event in events("-e", "t:o*_begin", "spans")] == [2]


def test_a_programs_trace():
    weft("record", "--context", "callstack-user", "--", program("shop"))
    trace = converted("weft.trace")
    assert trace.release == os.uname().release
    assert trace.counters == [
        (event["event"], event["ts"], event["fields"]["value"]) for event in events("-e", "queue_depth")
    ]
    for name, found in (("shop:order", trace.instants), ("shop:checkout", trace.slices)):
        found = [one for one in found if one.name == name]
        expected = events("-e", name + "_begin" * (name == "shop:checkout"))
        assert expected
        for one, event in zip(found, expected, strict=True):
            assert (one.begin, one.track["thread"]["tid"], one.track["thread"]["pid"]) == (
                event["ts"],
                event["tid"],
                event["pid"],
            )
            assert event["fields"].items() <= one.arguments.items()
            assert one.stack == [symbol or "" for symbol in names(event)]
    assert all(
        one.end is not None and ("thread" in one.track) == (one.name != "shop:queued") for one in trace.slices
    )
    assert Path("x.pftrace").read_bytes().count(b"shop:order") == 1


def test_samples():
    require("perf")
    weft("record", "--sample", 1000, "--", SUBJECT, "clock", 100)
    samples = converted("weft.trace").samples
    expected = [event for event in events("-e", "cpu:sample") if any(event["context"].values())]
    assert samples and len(samples) == len(expected)
    assert sum("main" in stack for stack in samples) == sum("main" in names(event) for event in expected)


def test_values_of_every_type():
    def without_empties(value):
        if isinstance(value, list):
            return [kept for element in value if (kept := without_empties(element)) is not None] or None
        return (
            {name: without_empties(member) for name, member in value.items()}
            if isinstance(value, dict)
            else value
        )

    expected = random_ctf("random", 1)
    instants = converted("random").instants
    for found, (time, name, fields, context) in zip(instants, expected, strict=True):
        assert (found.begin - instants[0].begin, found.name) == (time - expected[0][0], name)
        assert without_empties(found.arguments) == without_empties(fields | context)


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
@pytest.mark.parametrize(
    "path", ["tracedat/guest-plain-v7.dat", "tracedat/lisa-arm64-sched-load.dat", "ctf1/vizlab-simple-kernel"]
)
def test_scheduler_events(path):
    trace, original = converted(CORPUS / path), events(CORPUS / path)
    switches = [event for event in original if event["event"].endswith("sched_switch")]
    if path.startswith("ctf"):
        for event in switches:
            event["fields"] = {
                name.replace("tid", "pid"): value + 100 if name.endswith("prio") else value
                for name, value in event["fields"].items()
            }
            # This LTTng gives Linux 4.18's inner states, of which Perfetto would refuse two and misread the third.
            state = event["fields"]["prev_state"]
            event["fields"]["prev_state"] = {0x402: 0x80, 0x1000: 0x100, 0x80: 0x10}.get(state, state)
    assert switches and sorted(
        (one for one in trace.kernel if one[2] == "sched_switch"), key=lambda one: one[:2]
    ) == sorted(
        ((event["ts"], event["cpu"], "sched_switch", event["fields"]) for event in switches),
        key=lambda one: one[:2],
    )
    assert any(name == "sched_waking" for _, _, name, _ in trace.kernel) == any(
        "sched_wak" in event["event"] for event in original
    )
    assert {(time, cpu) for time, cpu, _, _ in trace.kernel} | {
        (one.begin, one.arguments["common_cpu"]) for one in trace.instants
    } == {(event["ts"], event["cpu"]) for event in original}


def test_instructions_become_nested_calls():
    itrace("twice", "--calls", "all", "--", build("itrace/calls.cpp", "-fno-builtin"))
    calls = [one for one in converted("weft.trace").slices if one.track.get("name") == "Instructions"]
    assert Counter(one.name for one in calls) == {
        name: function["calls"] for name, function in functions().items()
    }
    assert {(one.name, one.depth) for one in calls} == {("twice", 0), ("leaf", 1)}
    outermost = [one for one in calls if one.depth == 0]
    assert sum(one.arguments["instructions"] for one in outermost) == profile()["instructions"]
    for one, begin, end in zip(outermost, events("-e", "call_begin"), events("-e", "call_end"), strict=True):
        assert begin["ts"] <= one.begin < one.end <= end["ts"]
    leaf = calls[1]
    cut = converted("weft.trace", "--begin", f"{leaf.begin}ns", "--end", f"{leaf.begin}ns")
    assert [(one.name, one.begin, one.end) for one in cut.slices if one.name != "itrace:call"][:2] == [
        (one.name, one.begin, one.end) for one in calls[:2]
    ]
