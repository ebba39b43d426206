"""System calls as text and as a table, against strace."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from explain_support import Timeline
from harness import events, program, require_tool, run, weft
from kernel_support import in_tracefs, require
from query_support import query, recipes, rows

SUBJECT = program("syscall_subject")


@pytest.fixture
def with_paths():
    require("tracefs")
    if "__filename_val" not in in_tracefs("cat events/syscalls/sys_enter_openat/format"):
        pytest.skip("this kernel's events have no paths")


def calls_in(text):
    """Of one thread, without the columns before each call and its duration."""
    text = re.sub(r" <unfinished \.\.\.>\n[^:]*: <\.\.\. \w+ resumed>", "", text)
    return [re.sub(r"^[^:(]*: | <[\d.]+>$", "", line) for line in text.splitlines()]


def between_marks(calls):
    first, last = (place for place, call in enumerate(calls) if call.startswith("getppid("))
    return [re.sub(r"\) += ", ") = ", call) for call in calls[first + 1 : last]]


def traced_by_strace():
    require_tool("strace")
    Path("theirs").mkdir()
    run("strace", "-o", "../strace.txt", SUBJECT, "flags", cwd="theirs", umask=0o22)
    return Path("strace.txt").read_text().splitlines()


@pytest.mark.parametrize("more", [[], ["-e", "raw_syscalls"]], ids=["named", "both"])
def test_live_calls_are_printed_as_strace_prints_them(with_paths, more):
    expected = traced_by_strace()
    live = weft("record", "--live", "-e", "syscalls", *more, "--", SUBJECT, "flags", umask=0o22).stdout
    for text in (live, weft("report").stdout):
        assert between_marks(calls_in(text)) == between_marks(expected)
        assert calls_in(text)[-1] == "exit_group(0) = ?"
    assert len(between_marks(expected)) > 40
    names = Counter(line.split("(")[0] for line in expected if not line.startswith("+++"))
    counted = query(recipes()["System calls by time"])
    assert {row["name"]: row["calls"] for row in counted} == names
    assert sum(row["errors"] for row in counted) == sum(" = -1 E" in line for line in expected)
    assert {"path": "none", "tries": 3} in query(recipes()["Files that were not found"])


def test_raw_calls_lack_only_what_pointers_lead_to():
    require("tracefs")
    expected = between_marks(traced_by_strace())
    weft("record", "-e", "raw_syscalls", "--", SUBJECT, "flags", umask=0o22)
    found = between_marks(calls_in(weft("report").stdout))
    for ours, theirs in zip(found, expected, strict=True):
        pieces = re.split(r'"(?:[^"\\]|\\.)+"(?:\.\.\.)?', theirs)
        assert re.fullmatch("0x[0-9a-f]+".join(map(re.escape, pieces)), ours)


def test_the_trace_holds_no_more_of_a_write_than_is_printed(with_paths):
    shown = "0123456789abcdef" * 2
    Path("letter").write_text(shown + "PLANTED SECRET")
    weft("record", "-e", "syscalls", "--", "dd", "if=letter", "of=/dev/null", "status=none")
    assert f'write(1, "{shown}"..., 46) = 46' in calls_in(weft("report").stdout)
    stored = b"".join(path.read_bytes() for path in Path("weft.trace").rglob("*") if path.is_file())
    assert shown.encode() in stored and b"PLANTED" not in stored


def test_descriptors_keep_their_paths(with_paths):
    weft("record", "-e", "syscalls", "--", SUBJECT, "files")
    sql = "select path from syscalls where name = 'read' and arguments glob '*, [1-6]' order by substr(arguments, -1)"
    assert rows(sql) == [("reused",), (None,), ("closed at exec",), ("kept",), (None,), ("closed at exec",)]
    by_file = {row["path"]: row["reads"] for row in query(recipes()["Files by read latency"])}
    assert {name: by_file[name] for name in ("reused", "kept", "closed at exec")} == {
        "reused": 1,
        "kept": 1,
        "closed at exec": 2,
    }
    # Without `close`, a descriptor may have become anything.
    weft("record", "-e", "sys_*_open", "-e", "sys_*_read", "--", SUBJECT, "files")
    assert rows(sql) == [(None,)] * 6


def test_calls_that_are_interleaved_lost_or_interrupted():
    timeline = Timeline(more_events={"raw_syscalls:sys_enter": ("", "id args[6]")})
    wide = 0x7F0000000000

    def enter(time, tid, number, *arguments):
        timeline.add(time, tid, "raw_syscalls:sys_enter", number, *(*arguments, *[wide] * 6)[:6])

    def leave(time, tid, number, result):
        timeline.add(time, tid, "raw_syscalls:sys_exit", number, result % 2**64)

    enter(100, 1, 0, 3, wide, 10)
    enter(110, 2, 3, 4)
    leave(120, 2, 3, -9)
    leave(130, 1, 0, -512)
    enter(140, 1, 0, 3, wide, 10)
    timeline.lose(150, 160)
    leave(170, 1, 0, 10)
    enter(180, 2, 4000, 1, 0, 0, 0, 0)
    leave(190, 2, 4000, -4000)
    enter(200, 2, 34)
    timeline.write()
    assert calls_in(re.sub(r"\n(.*resumed)", r"\n\n\1", weft("report").stdout)) == [
        *("read(3, 0x7f0000000000, 10 <unfinished ...>", "close(4) = -1 EBADF (Bad file descriptor)", ""),
        "<... read resumed>) = ? ERESTARTSYS (To be restarted if SA_RESTART is set)",
        *("read(3, 0x7f0000000000, 10 <unfinished ...>", "LOST 5 events within 10 ns", ""),
        "<... syscall_0 resumed>) = 10",
        "syscall_4000(0x1, 0, 0, 0, 0, 0x7f0000000000) = -1 (errno 4000)",
        "pause( <unfinished ...>",
    ]
    assert rows(
        "select begin_ns, duration_ns, result, error, fd from syscalls order by coalesce(begin_ns, 170)"
    ) == [
        *((100, 30, -512, "ERESTARTSYS", 3), (110, 10, -9, "EBADF", 4), (140, None, None, None, 3)),
        *(
            (None, None, 10, None, None),
            (180, 10, -4000, "(errno 4000)", None),
            (200, None, None, None, None),
        ),
    ]
    # These have a line for each event, and one for the loss.
    for option in ("--raw", "--reverse"):
        assert len(weft("report", option).stdout.splitlines()) == len(events()) + 1


def test_nothing_is_paired_across_a_pause():
    timeline = Timeline()
    timeline.add(100, 1, "raw_syscalls:sys_enter", 0)
    timeline.add(900, 2, "weft:resume", 700)
    timeline.add(950, 1, "raw_syscalls:sys_exit", 0, 5)
    timeline.write()
    assert rows("select begin_ns, duration_ns, result from syscalls") == [(100, None, None), (None, None, 5)]
    assert weft("report").stdout.endswith("resumed>) = 5\n")


def test_a_converted_trace_has_the_same_calls(with_paths):
    weft("record", "-e", "syscalls", "--", SUBJECT, "flags")
    for name, form in (("x.dat", "tracedat"), ("x.ctf", "ctf")):
        weft("convert", "--to", form, "-o", name)
        assert query("select * from syscalls", name) == query("select * from syscalls")


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
def test_lttng_s_calls():
    trace = Path(os.environ["WEFT_CORPUS"], "ctf1/vizlab-simple-kernel")
    entries = events("-e", "syscall_entry_*", trace)
    # LTTng names a call after the kernel's function, such as newfstat.
    expected = Counter(
        (re.sub("syscall_entry_(new(?!fstatat))?", "", one["event"]), one["ts"]) for one in entries
    )
    assert Counter(rows("select name, begin_ns from syscalls where begin_ns > 0", trace)) == expected
    opened = [(event["fields"]["filename"],) for event in entries if event["event"] == "syscall_entry_openat"]
    assert (
        opened and rows("select path from syscalls where name = 'openat' order by begin_ns", trace) == opened
    )

    # Its events name no thread, so that is the one which the CPU last switched to.
    running, began, paired = {}, {}, []
    for event in events("-e", "syscall_*", "-e", "sched_switch", trace):
        tid = running.get(event["cpu"])
        if event["event"] == "sched_switch":
            running[event["cpu"]] = event["fields"]["next_tid"]
        elif "_entry_" in event["event"]:
            began[tid] = event["ts"]
        elif tid and tid in began:
            paired.append((tid, event["ts"] - began.pop(tid)))
    assert len(paired) > 1700
    assert rows("select tid, duration_ns from syscalls where duration_ns is not null", trace) == paired
