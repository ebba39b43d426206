"""Tracepoints that a C program defines at run time."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from explain_support import explain
from harness import SOURCE, WEFT, events, info, program, require_tool, run, weft
from service_support import recording
from tracepoint_support import PROGRAMS, STRICT, compile_program, names_and_fields, started, wait_until

FIELDS = {"small": -3, "large": 2**64 - 1, "single": 0.5, "real": -2.25, "yes": True, "address": 16}
EACH_KIND = [
    ("test:fields", {**FIELDS, "text": "tea", "blob": [1, 2], "shorts": [-1, 2]}),
    ("test:scope_begin", {"number": 7}),
    ("test:trip_begin", {"key": 9}),
    ("test:scope_end", {}),
    ("test:trip_end", {"key": 9, "number": 8}),
    ("test:depth", {"value": 9}),
    ("test:note", {"message": "retry 2"}),
]


def record(*arguments, options=()):
    return weft("record", *options, "--", program("defining"), *arguments)


def ask(process, name):
    """Whether it has a recorder, and whether that tracepoint is on."""
    process.stdin.write(name + "\n")
    process.stdin.flush()
    return tuple(map(int, process.stdout.readline().split()))


def test_every_kind_and_type_arrives():
    assert "warning" not in record("kinds").stderr
    assert names_and_fields() == EACH_KIND
    result = explain()
    assert {kind["name"]: kind["count"] for kind in result["kinds"]} == {"test:scope": 1, "test:trip": 1}
    require_tool("babeltrace2")
    assert 'text = "tea"' in run("babeltrace2", "weft.trace").stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "command",
    ["gcc -static", "clang-19 -fuse-ld=lld -Wl,--gc-sections", "gcc -fuse-ld=mold", "gcc -fuse-ld=gold -pie"],
)
def test_ways_of_linking(command):
    compile_program(*command.split(), *STRICT, "-O2", "-s", PROGRAMS / "defining.c")
    with started("./program", "obey") as process:
        assert ask(process, "test:early") == (0, 0)
        with recording("-p", process.pid):
            assert ask(process, "test:early") == (1, 1)
    assert names_and_fields() == [("test:early", {"number": 1})]


@pytest.mark.unsanitized
def test_the_manual_s_example_beside_compiled_tracepoints_and_disabled():
    example = re.search(
        r"```c\n(#include <weft/define.h>\n)(.*?)```", (SOURCE / "docs/tracepoints.md").read_text(), re.S
    )
    Path("both.c").write_text(
        f"#include <weft/trace.h>\n{example[1]}int main(void) {{ WEFT_EVENT(shop, open, (n, 1));\n{example[2]}}}"
    )
    weft("record", "--", compile_program("gcc", *STRICT, "both.c"))
    assert names_and_fields() == [("shop:open", {"n": 1}), ("shop:order", {"id": 7, "item": "tea"})]
    run("g++", *STRICT, "-DWEFT_DISABLE", f"-I{SOURCE}/include", "both.c")
    run("./a.out")


def test_a_program_that_defines_nothing_has_no_room_for_definitions():
    symbols = run("nm", "--defined-only", program("puppet")).stdout.split()
    assert "weft_detail_control" in symbols and "weft_detail_definitions" not in symbols


def test_malformed_definitions_are_refused():
    record("mistakes")
    assert names_and_fields() == [("test:good", {"number": 1}), ("test:good", {"number": 2})]


def test_patterns_and_filters_pick_among_them():
    record("kinds", options=["-u", "scope", "--filter", "number == 7", "-u", "test:de*"])
    assert [name for name, _ in names_and_fields()] == ["test:scope_begin", "test:scope_end", "test:depth"]


def test_threads_and_forked_children_define_at_once():
    assert "warning" not in record("race", options=["--blocking"]).stderr
    expected = {(f"test:shared{number}", number): 24 for number in range(500)}
    expected |= {(f"test:child{number}", number): 1 for number in range(20)}
    assert Counter((name, fields["number"]) for name, fields in names_and_fields()) == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("processes", "names", "who"), [(1, 12_000, "process [0-9]+ has"), (3, 7_000, "processes have")]
)
def test_events_beyond_the_room_for_definitions_are_counted(processes, names, who):
    assert re.search(f"{who} defined too many tracepoints", record("overflow", processes, names).stderr)
    found = events()
    named = [event for event in found if event["event"] != "weft:undefined"]
    assert len(found) == processes * (names + 1) > len(named) > 8_000 and info()["lost"] == 0
    assert all(event["event"] == f"test:name{event['fields']['number']}" for event in named)
    assert sum(event["event"] == "test:name0" for event in named) == 2


def test_recorders_come_and_go():
    with started(program("defining"), "obey") as process:
        assert ask(process, "test:early") == ask(process, "other:early") == (0, 0)
        with recording("-p", process.pid, "-u", "test"):
            assert ask(process, "test:early") == ask(process, "test:late") == (1, 1)
            assert ask(process, "other:early") == ask(process, "other:late") == (1, 0)
        assert [name for name, _ in names_and_fields()] == ["test:early", "test:late"]
        assert ask(process, "test:late") == ask(process, "test:later") == (0, 0)

        Path("weft.trace").rename("first.trace")
        with recording("-p", process.pid):
            assert ask(process, "other:late") == ask(process, "test:later") == (1, 1)
        assert names_and_fields() == [("other:late", {"number": 8}), ("test:later", {"number": 9})]


def test_two_recorders_each_get_a_late_definition():
    weft("record", "-o", "outer.trace", "--", WEFT, "record", "--", program("defining"), "kinds")
    assert names_and_fields() == names_and_fields("outer.trace") == EACH_KIND


def test_they_turn_off_when_the_recorder_is_killed():
    with (
        started(program("defining"), "obey") as process,
        started(WEFT, "record", "-p", process.pid) as recorder,
    ):
        wait_until(lambda: ask(process, "test:first") == (1, 1))
        assert ask(process, "test:second") == (1, 1)
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
        wait_until(lambda: ask(process, "test:first") == (0, 0))
        assert ask(process, "test:second") == (0, 0)
