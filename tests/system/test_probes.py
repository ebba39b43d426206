"""Probes on programs that have not been changed."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import WEFT, events, in_guest, info, program, require_tool, run, weft
from kernel_support import in_tracefs, require_namespaces
from stack_support import flags, names, require_kernel_events

SUBJECT = program("probe_subject_none")
STACKS = ["--context", "callstack-user", "--buffer", "1M"]


def record(*options, command=(SUBJECT,), **settings):
    require_kernel_events()
    return weft("record", *options, "--", *command, **settings)


def calls(*arguments):
    return [(event["event"], event["fields"]) for event in events(*arguments)]


@pytest.mark.parametrize("protection", ["none", "full"])
def test_the_caller_appears_once(protection):
    record("--probe", "inner", *STACKS, command=[program(f"probe_subject_{protection}")])
    assert calls() == [("probe:inner_begin", {"value": -2}), ("probe:inner_end", {"ret": -2})]
    assert [names(event)[:4] for event in events()] == [["inner", "middle", "outer", "main"]] * 2
    metadata = Path("weft.trace/metadata").read_text()
    assert "weft:span-begin" in metadata
    assert "weft:span-end" in metadata


def test_arguments_have_their_names_and_types():
    record("--probe", "many", "--probe", "shop::price(int)", "--probe", "price(char const*)")
    arguments = {
        "text": "tea",
        "small": -3,
        "tiny": 200,
        "fourth": 1 << 40,
        "fifth": 5,
        "sixth": 6,
        "seventh": 7,
    }
    assert calls("-e", "many_*") == [
        ("probe:many_begin", arguments),
        ("probe:many_end", {"ret": (1 << 40) + 221}),
    ]
    assert calls("-e", "*price*") == [
        ("probe:shop::price_begin", {"cents": 250}),
        ("probe:shop::price_end", {"ret": 250}),
        ("probe:price_begin", {"item": "milk"}),
        ("probe:price_end", {}),
    ]


def test_a_signature_stands_in_for_debug_information():
    require_tool("objcopy")
    run("objcopy", "--strip-debug", SUBJECT, "a server")
    record(
        "--probe", "middle", "--signature", "s32 amount -> s32", "--probe", "inner", command=["./a server"]
    )
    assert calls("-e", "middle_*") == [
        ("probe:middle_begin", {"amount": -2}),
        ("probe:middle_end", {"ret": -6}),
    ]
    assert list(calls("-e", "inner_begin")[0][1]) == [f"arg{index}" for index in range(6)]


def test_exceptions_and_longjmp_pass_unharmed():
    result = record("--probe", "thrower")
    assert result.stdout == run(SUBJECT).stdout
    assert "warning" not in result.stderr
    begins = [("probe:thrower_begin", {"value": value}) for value in (1, 2, 3)]
    assert calls() == [*begins, ("probe:thrower_end", {"ret": 3})]


def test_a_tail_call_is_timed_and_stacks_pass_it():
    result = record("--probe", "tail_caller", "--probe", "libc:lseek", *STACKS)
    assert "warning" not in result.stderr
    begin, seek, _, end = events()
    assert (begin["fields"], end["fields"]) == ({"value": 6}, {"ret": 6})
    assert begin["context"]["call_frame"] == end["context"]["call_frame"]
    assert names(seek)[:3] == ["lseek", "marker", "main"]
    assert not flags(seek)


def test_a_first_instruction_that_the_kernel_refuses():
    command = [program("odd_entries")]
    result = record("--probe", "increment", "--probe", "count_down", command=command)
    assert [name for name, _ in calls("-e", "increment*")] == ["probe:increment_begin", "probe:increment_end"]
    assert [name for name, _ in calls("-e", "count*")] == ["probe:count_down_begin", "probe:count_down_end"]
    assert "warning" not in result.stderr
    assert "kernel cannot probe" in record("--probe", "fetch_add", command=command, status=125).stderr


def test_a_library_function_is_probed_in_children_and_in_nobody_else():
    with subprocess.Popen([SUBJECT, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bystander:
        script = f"{SUBJECT}; echo >/proc/{bystander.pid}/fd/0; {SUBJECT}"
        record("--probe", f"{SUBJECT}:inner", command=["sh", "-c", script])
    assert info()["counts"] == {"probe:inner_begin": 2, "probe:inner_end": 2}
    assert bystander.pid not in {event["pid"] for event in events()}


def test_a_library_that_is_opened_later_is_found_by_its_name():
    require_tool("/usr/bin/python3")
    code = "import sqlite3; sqlite3.complete_statement('select 1;')"
    for name in ("libsqlite3", "libsqlite3.so.0"):
        picks = ["--probe", f"{name}:sqlite3_complete", "--signature", "string sql -> s32"]
        record(*picks, command=["/usr/bin/python3", "-c", code])
        assert [fields for _, fields in calls()] == [{"sql": "select 1;"}, {"ret": 1}]


def test_a_name_that_fits_two_installed_libraries_is_refused():
    for version in (1, 2):
        shutil.copy(SUBJECT, f"libtwice.so.{version}")
    said = record("--probe", "libtwice:inner", env={"LD_LIBRARY_PATH": os.getcwd()}, status=125).stderr
    assert "libtwice.so.1; " in said and "libtwice.so.2" in said


def test_pythons_usdt_probes():
    require_tool("/usr/bin/python3")
    code = "import gc, colorsys; gc.collect(1)"
    picks = ["--probe", "usdt:python:import__find__load__start", "--signature", "string module"]
    record(*picks, "--probe", "python:gc__start", command=["/usr/bin/python3", "-Sc", code])
    assert ("python:import__find__load__start", {"module": "colorsys"}) in calls()
    assert ("python:gc__start", {"arg0": 1}) in calls()


@pytest.mark.parametrize(
    ("probe", "words"),
    [
        ("midle", "did you mean middle"),
        ("price", "could be shop::price(int); shop::price"),
        ("rounded", "inlined into main"),
        ("libnone:f", "no such library"),
        ("usdt:no:such", "no USDT probe"),
        ("libc:strlen", "several implementations"),
        ("kernel:no_such_function", "no kernel function"),
    ],
)
def test_what_cannot_be_probed_is_explained(probe, words):
    result = record("--probe", probe, status=125)
    assert words in result.stderr
    assert (result.stdout, os.listdir()) == ("", [])


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_probe_outlives_the_recorder(is_killed):
    require_kernel_events()
    require_namespaces()
    command = [WEFT, "record", "--probe", "inner", "--", SUBJECT, "wait"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as recorder:

        def count_probes():
            return in_tracefs("cat uprobe_events").count(f"_{recorder.pid:x}/p")

        assert recorder.stdout.readline() == b"ready\n"
        assert count_probes() == 2
        if is_killed:
            os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()
    deadline = time.monotonic() + 30
    while is_killed and count_probes() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert count_probes() == 0


def test_only_user_code_has_an_empty_kernel_stack_that_is_whole():
    record("-e", "sys_enter_lseek", "--probe", "inner", "--context", "callstack-kernel")
    for event in events():
        is_empty = not event["context"]["callstack_kernel"]
        is_probe = event["event"].startswith("probe:")
        assert is_empty or not is_probe
        assert flags(event) == ({"cut"} if is_empty and not is_probe else set())
    assert set(info()["counts"]) == {"probe:inner_begin", "probe:inner_end", "syscalls:sys_enter_lseek"}


GUEST_SCRIPT = """
here=$PWD
cd /dev/shm
weft record --buffer 2M --context callstack-kernel,callstack-user \\
  --probe kernel:ksys_write --signature 's32 fd, pointer, u64 size -> s64' --probe inner -- probe_subject_full >printed
weft report --format jsonl >"$here/probes"
weft record -o "$here/glob" --probe 'kernel:ksys_writ?' --probe 'kernel:*die*' -- probe_subject_full >/dev/null 2>"$here/said"
weft record -o "$here/vector" --probe bits_of -- odd_entries >"$here/bits"
cat /sys/kernel/tracing/[ku]probe_events >"$here/left"
cp printed "$here"
"""


@pytest.mark.guest
@pytest.mark.unsanitized
def test_a_kernel_function_and_a_vector_instruction():
    in_guest(GUEST_SCRIPT)
    recorded = {event["event"]: event for event in map(json.loads, Path("probes").read_text().splitlines())}
    begin, end = recorded["kprobe:ksys_write_begin"], recorded["kprobe:ksys_write_end"]
    size = Path("printed").stat().st_size
    assert (begin["fields"]["fd"], begin["fields"]["size"], end["fields"]) == (1, size, {"ret": size})
    assert names(begin, "callstack_kernel")[0] == "ksys_write"
    assert (names(begin)[0], names(begin)[-1]) == ("write", "_start")
    assert names(recorded["probe:inner_begin"])[:3] == ["inner", "middle", "outer"]
    assert info("glob")["counts"] == {"kprobe:ksys_write_begin": 1, "kprobe:ksys_write_end": 1}
    assert "(the kernel allows no probe there)" in Path("said").read_text()
    assert Path("left").read_text() == ""
    assert Path("bits").read_text() == "4000000000000000\n"
    assert calls("vector")[1:] == [("probe:bits_of_end", {"ret": 1 << 62})]
