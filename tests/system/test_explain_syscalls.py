"""System calls have the names of the architecture that made them, or else their numbers."""

import json
import os

import pytest
from explain_support import Timeline, explain, explain_recorder
from harness import SOURCE, run, weft
from omitted_switches import needs_every_switch
from picture_support import page_data
from stack_support import require_kernel_events
from tracepoint_support import started

WIDE, NARROW = 0x7FFF_0000_1000, 0xFFFF_1000
SLEEPS = {"clock_nanosleep", "clock_nanosleep_time64", "nanosleep"}


def build_sleeper(*options):
    require_kernel_events()
    run("cc", "-O2", *options, "-o", "sleeper", SOURCE / "tests/programs/explain/sleeper.c")
    if run("./sleeper", "once", status=None).returncode != 0:
        pytest.skip("this kernel takes no 32-bit system calls")


def calls_of_waits(source):
    """As `weft profile` gives them for a trace without its stacks."""
    weft(
        "convert", "-o", "bare", "-e", "sched:*", *(["-e", "raw_syscalls:*"] if source == "fallback" else [])
    )
    rows = json.loads(weft("profile", "--off-cpu", "--json", "bare").stdout)["functions"]
    return {row["symbol"].removeprefix("[blocked in ")[:-1] for row in rows if "blocked in" in row["symbol"]}


def sleeps_of_wakers():
    parts = [part for span in explain()["spans"] for part in span["parts"] if "waker" in part]
    inner = [each for part in parts for each in part["waker"].get("parts", []) if each["cause"] == "sleep"]
    return {each["syscall"] for each in inner}


@pytest.mark.parametrize("options", [["-m32"], ["-m32", "-static"], ["-DSLEEPS_BY_INT_80", "-no-pie"]])
@needs_every_switch
def test_a_child_that_makes_32_bit_calls(options):
    build_sleeper(*options)
    # The child sleeps only once its parent waits for it.
    script = ': $(until [[ $(</proc/$$/syscall) == "0 "* ]]; do :; done; exec ./sleeper once)'
    weft("record", "--explain", "--probe", "libc:read", "--", "bash", "-c", script)
    assert set() < sleeps_of_wakers() <= SLEEPS


@pytest.mark.parametrize("source", ["bpf", "fallback"])
@needs_every_switch
def test_the_architecture_is_known_after_an_exec_without_stacks(source):
    build_sleeper("-m32")
    run(*explain_recorder(source), "record", "--explain", "--", "sh", "-c", "./sleeper once; :")
    calls = calls_of_waits(source)
    assert calls & SLEEPS and "readlinkat" not in calls


@pytest.mark.parametrize("source", ["bpf", "fallback"])
@needs_every_switch
def test_a_32_bit_process_that_is_attached_to(tmp_path, source):
    build_sleeper("-m32")
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    with started("./sleeper") as sleeper:
        assert sleeper.stdout.readline() == "slept\n"
        run(
            *explain_recorder(source),
            "start",
            "it",
            "--explain",
            "-p",
            sleeper.pid,
            "-o",
            "weft.trace",
            env=sessions,
        )
        try:
            print(file=sleeper.stdin, flush=True)
            assert sleeper.stdout.readline() == "slept\n"
        finally:
            weft("stop", env=sessions)
    weft("view", "-o", "page.html")
    with open("page.html") as page:
        assert "blocked in clock_nanosleep" in page.read()
    # Without BPF or the stacks, nothing shows which architecture it is.
    sleep, read = ("clock_nanosleep", "read") if source == "bpf" else ("syscall_267", "syscall_3")
    assert sleep in calls_of_waits(source) <= {sleep, read}


def test_a_page_names_the_calls_of_a_32_bit_thread():
    timeline = Timeline(more_events={"raw_syscalls:sys_enter": ("", "id args[1]")})
    timeline.add(100, 1, "app:work_begin", 7)
    for time, (name, *values) in enumerate(
        [("enter", 59, WIDE), ("exit", 11, 0), ("enter", 4, 1), ("exit", 4, 9)]
    ):
        timeline.add(200 + time, 1, f"raw_syscalls:sys_{name}", *values)
    timeline.add(300, 1, "app:work_end")
    timeline.write()
    assert {"execve is called", "execve returns 0", "write is called", "write returns 9"} <= set(
        page_data()["texts"]
    )


def name_of_wait(machine, number, argument, before=()):
    timeline = Timeline(more_events={"raw_syscalls:sys_enter": ("", "id args[1]")})
    timeline.switch(10, 0, 1)
    for time, (name, *values) in enumerate(before, 20):
        timeline.add(time, 1, f"raw_syscalls:sys_{name}", *values)
    timeline.add(100, 1, "app:work_begin", 7)
    timeline.add(190, 1, "raw_syscalls:sys_enter", number, argument)
    timeline.switch(200, 1, 0)
    timeline.switch(1500, 0, 1)
    timeline.add(1600, 1, "app:work_end")
    timeline.write(machine=machine)
    name = explain()["spans"][0]["parts"][0]["syscall"]
    weft("convert", "-o", "converted.dat")
    assert explain("converted.dat")["spans"][0]["parts"][0]["syscall"] == name
    return name


@pytest.mark.parametrize(
    ("machine", "number", "argument", "name"),
    [
        ("x86_64", 202, WIDE, "futex"),
        ("x86_64", 202, NARROW, "syscall_202"),
        ("x86_64", 9999, WIDE, "syscall_9999"),
        ("x86_64", 1 << 30 | 202, WIDE, "futex"),
        ("i686", 240, NARROW, "futex"),
        ("aarch64", 98, WIDE, "futex"),
        ("aarch64", 240, NARROW, "syscall_240"),
        ("armv7l", 240, NARROW, "futex"),
        ("ppc64le", 221, WIDE, "futex"),
        ("s390x", 238, WIDE, "futex"),
        ("riscv64", 98, NARROW, "futex"),
        ("vax", 202, WIDE, "syscall_202"),
        ("", 202, WIDE, "syscall_202"),
    ],
)
def test_the_names_are_those_of_the_traced_machine(machine, number, argument, name):
    assert name_of_wait(machine, number, argument) == name


@pytest.mark.parametrize(
    ("before", "name"),
    [
        ([("enter", 0, WIDE), ("exit", 0, 0)], "mq_open"),
        ([("enter", 59, WIDE), ("exit", 11, 0)], "futex"),
        ([("enter", 59, WIDE), ("exit", 11, 0), ("enter", 11, NARROW), ("exit", 59, 0)], "mq_open"),
        ([("enter", 59, WIDE), ("exit", 59, 2**64 - 2)], "mq_open"),
        ([("enter", 11, WIDE), ("exit", 11, 0)], "mq_open"),
        ([("enter", 59, WIDE)], "syscall_240"),
    ],
)
def test_a_thread_keeps_its_architecture_until_it_execs(before, name):
    assert name_of_wait("x86_64", 240, NARROW, before) == name
