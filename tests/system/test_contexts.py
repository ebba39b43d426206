"""Kernel stacks, states, counters and samples, and what the perf source loses or refuses."""

import contextlib
import itertools
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, events, in_guest, info, run, weft
from kernel_support import require
from stack_support import SOURCES, SUBJECT, flags, names, record_marks, require_kernel_events
from tracepoint_support import AS_NOBODY, needs_root, public_folder, started, wait_until

STATES = ["preemptible", "need_reschedule", "migratable", "interruptible"]
MARKS = SOURCES["kernel"]


def test_kernel_stacks_start_at_the_event():
    require_kernel_events()
    picks = ["-e", "sched_switch", "-e", "sys_enter_clock_nanosleep", "--context", "callstack-kernel"]
    weft("record", *picks, "--", "sleep", "0.2")
    stacks = [names(event, "callstack_kernel") for event in events("-e", "sched_switch")]
    assert any(stack[0] == "__schedule" and "do_nanosleep" in stack for stack in stacks)
    [call] = events("-e", "sys_enter_clock_nanosleep")
    assert "callstack_user" not in call["context"]
    assert not any(name.startswith("perf_") for name in names(call, "callstack_kernel"))

    weft("record", *picks, "--stack-depth", 2, "--", "sleep", "0.2")
    assert {(len(names(e, "callstack_kernel")), *flags(e)) for e in events("-e", "sched_switch")} == {
        (2, "cut")
    }


@pytest.mark.parametrize("more", [[], ["callstack-kernel"]], ids=["tracefs", "perf"])
def test_states(more):
    require_kernel_events()
    picks = ["-e", "sched_switch", "-e", "sys_enter_clock_nanosleep"]
    weft("record", *picks, "--context", ",".join(STATES + more), "--", "sleep", "0.2")
    [call] = events("-e", "sys_enter_clock_nanosleep")
    assert [call["context"][state] for state in ("preemptible", "migratable", "interruptible")] == [True] * 3
    switches = [event["context"] for event in events("-e", "sched_switch")]
    assert {(context["preemptible"], context["interruptible"]) for context in switches} == {(False, False)}
    assert all(context["need_reschedule"] in (True, False) for context in switches)


def test_counters_follow_a_thread_from_cpu_to_cpu():
    require_kernel_events()
    contexts = "perf:thread:page-faults,perf:thread:task-clock"
    if [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]] < [6, 12]:
        pytest.skip("inherited counters need Linux 6.12")
    weft("record", *MARKS, "--context", contexts, "--", SUBJECT, "pages")
    readings = [event["context"] for event in events()]
    assert len(readings) == 6
    for earlier, later in itertools.pairwise(readings):
        assert 100 <= later["perf_thread_page_faults"] - earlier["perf_thread_page_faults"] <= 110
        assert later["perf_thread_task_clock"] > earlier["perf_thread_task_clock"]


def test_a_hardware_counter_counts_or_is_refused():
    require_kernel_events()
    result = weft(
        "record", *MARKS, "--context", "perf:thread:instructions", "--", SUBJECT, "deep", status=None
    )
    if result.returncode == 0:
        assert events()[0]["context"]["perf_thread_instructions"] > 1000
    else:
        assert "instructions is not available" in result.stderr or "before Linux 6.12" in result.stderr
        assert os.listdir() == []


def test_every_lost_event_is_counted():
    record_marks("kernel", SUBJECT, "flood", 5000)
    summary = info()
    assert summary["lost"] > 4000
    assert summary["events"] + summary["lost"] == 5000


def test_a_wake_up_within_the_program_is_one_event():
    require_kernel_events()
    picks = ["--no-tracepoints", "-e", "sched_wakeup_new", "--buffer", "4M"]
    weft("record", *picks, "--context", "callstack-user", "--", SUBJECT, "thread")
    [event] = events()
    assert "pthread_create" in names(event)
    assert not flags(event)


def test_a_new_thread_has_a_whole_stack_from_its_first_instruction():
    require_kernel_events()
    weft(
        "record",
        "--no-tracepoints",
        "-e",
        "sys_exit_clone*",
        "--context",
        "callstack-user",
        "--",
        SUBJECT,
        "thread",
    )
    assert not any(map(flags, events()))
    assert [names(event)[-1] for event in events() if event["fields"]["ret"] > 0] == ["_start"]


def test_channels_have_contexts_of_their_own():
    require_kernel_events()
    first = ["--channel", "a", "-e", "sys_enter_lseek", "--context", "callstack-user", "--buffer", "1M"]
    second = ["--channel", "b", "-e", "sys_exit_lseek", "--context", "callstack-kernel"]
    weft("record", "--no-tracepoints", *first, *second, "--", SUBJECT, "deep")
    stacks = [
        [key for key in event["context"] if key in ("callstack_user", "callstack_kernel")]
        for event in events()
    ]
    assert stacks == [["callstack_user"], ["callstack_kernel"]]


def test_a_running_process_whose_file_has_been_deleted():
    require_kernel_events()
    shutil.copy(SUBJECT, "server")
    with started("./server", "await") as server:
        assert server.stdout.readline() == "ready\n"
        os.remove("server")
        options = [*MARKS, "--probe", "mark", "--context", "callstack-user", "--buffer", "1M"]
        with started(WEFT, "record", "-p", server.pid, *options) as recorder:
            wait_until(lambda: recorder.poll() is not None or Path("weft.trace").exists())
            server.communicate("\n")
            assert recorder.wait() == 0, recorder.stderr.read()
    assert info()["counts"] == {"probe:mark_begin": 2, "probe:mark_end": 2, "syscalls:sys_enter_lseek": 2}
    early, late = events("-e", "sys_enter_lseek")
    assert early["tid"] != late["tid"]
    assert [names(event).count("descend") for event in (early, late)] == [1, 2]
    assert not any(map(flags, events()))


@pytest.mark.guest
@pytest.mark.unsanitized
def test_the_whole_system_with_stacks_and_counters():
    in_guest("""
        mount -t tmpfs none /run
        export WEFT_SESSIONS=/dev/shm
        coproc stack_subject await
        read -r _ <&"${COPROC[0]}"
        weft start all -a --no-tracepoints -e sys_enter_lseek --filter 'fd > 1000000' --buffer 4M \\
          --context callstack-user,perf:thread:page-faults
        echo >&"${COPROC[1]}"
        stack_subject pages
        wait
        weft stop all""")
    found = events()
    assert Counter(names(event).count("descend") for event in found) == {0: 6, 1: 1, 2: 1}
    assert not any(map(flags, found))
    faults = [event["context"]["perf_thread_page_faults"] for event in found if "main" in names(event)]
    assert all(100 <= later - earlier <= 110 for earlier, later in itertools.pairwise(faults))


def check_samples():
    samples = [event for event in events() if "read_clock" in names(event)]
    assert len(samples) > 0.7 * info()["events"] > 50
    assert all(names(event)[-1] == "_start" and not flags(event) for event in samples)
    assert {event["fields"]["period_ns"] for event in samples} == {1_000_000}
    assert Counter(event["context"]["callstack_user"][0]["module"] for event in samples)["[vdso]"] > 10


def test_samples_pass_through_the_vdso():
    require("perf")
    weft("record", "--sample", 1000, "--", SUBJECT, "clock", 300)
    check_samples()


@needs_root
def test_an_ordinary_user_gets_samples_or_the_reason():
    require("perf")
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    with public_folder("stack_subject") as folder, contextlib.chdir(folder):
        result = run(
            "./weft",
            "record",
            "--sample",
            1000,
            # So that all of them fit in the memory that this user may lock.
            *("--stack-bytes", "4K", "--buffer", "2M"),
            "--",
            "./stack_subject",
            "clock",
            300,
            status=None,
            **AS_NOBODY,
        )
        if paranoia > 2 and result.returncode != 0:
            assert "perf_event_paranoid" in result.stderr
            return
        check_samples()
        assert ("time in the kernel is not sampled" in result.stderr) == (paranoia >= 2)


@needs_root
def test_a_setuid_program_is_named_as_missing():
    require("perf")
    with public_folder("stack_subject") as folder:
        shutil.chown(folder / "stack_subject", 1)
        os.chmod(folder / "stack_subject", 0o4755)
        result = weft("record", "--sample", 100, "--", "sh", "-c", f"/bin/true; {folder}/stack_subject; true")
    assert result.stderr.count("setuid or unreadable") == 1 and "'stack_subject' is a" in result.stderr


@needs_root
def test_the_limit_on_locked_memory_is_named():
    require("perf")
    if not 0 <= int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        pytest.skip("an ordinary user has no perf events here, or no limit on them")
    channels = [word for number in range(20) for word in ("--channel", f"c{number}", "--sample", 100)]
    with public_folder() as folder:
        command = ["prlimit", "--memlock=0", "./weft", "record", *channels, "--", "true"]
        assert "ulimit -l" in run(*command, cwd=folder, status=125, **AS_NOBODY).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--context", "callstack-usr"], "did you mean callstack-user"),
        (["--context", "perf:thread:page-fautls"], "or page-faults"),
        (["--context", "callstack-kernel"], "needs -e"),
        (["--stack-depth", "0"], "from 1 to 1024"),
        (["--stack-bytes", "1M"], "64K"),
        (["--sample", "fast"], "whole number"),
        (["--signature", "s32"], "must follow"),
        (["--probe", "f", "--signature", "int x"], "'int' is not a type"),
    ],
)
def test_bad_options_are_explained(options, words):
    assert words in weft("record", *options, "--", "true", status=125).stderr
    assert os.listdir() == []
