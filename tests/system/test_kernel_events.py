"""weft record -e, on the real kernel. babeltrace2 is the reader here, so weft's own is not taken on trust."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import bt2
import pytest
from harness import WEFT, events, info, program, require_tool, run, weft
from kernel_support import in_tracefs, require, require_namespaces

WORKLOAD = program("kernel_workload")
MARKS = ["-e", "sys_enter_lseek", "--filter", "fd == 777"]
STOP, CONTINUE = (f"signal-recorder {int(number)}" for number in (signal.SIGSTOP, signal.SIGCONT))


@pytest.fixture(autouse=True)
def needs_tracefs():
    require("tracefs")


def record(options, steps, wrapper=(), **settings):
    return run(*wrapper, WEFT, "record", *options, "--", WORKLOAD, *steps.split(), **settings)


def plain(field):
    if isinstance(field, bt2._StringFieldConst):
        return str(field)
    return [int(item) for item in field] if isinstance(field, bt2._ArrayFieldConst) else int(field)


def read_trace(path="weft.trace"):
    """The events, shaped as in weft's JSON, and the losses as (begin, end, count)."""
    found, losses = [], []
    for message in bt2.TraceCollectionMessageIterator(path):
        if isinstance(message, bt2._EventMessageConst):
            event, packet = message.event, message.event.packet.context_field
            found.append(
                {
                    "ts": message.default_clock_snapshot.ns_from_origin,
                    "event": event.name,
                    "cpu": int(packet["cpu_id"]),
                    "pid": int(packet["pid"]),
                    "tid": int(packet["tid"]),
                    "comm": str(packet["procname"]),
                    "fields": {name: plain(value) for name, value in event.payload_field.items()},
                    "context": {name: plain(value) for name, value in event.specific_context_field.items()},
                }
            )
        elif isinstance(message, bt2._DiscardedEventsMessageConst):
            ends = message.beginning_default_clock_snapshot, message.end_default_clock_snapshot
            losses.append((*(end.ns_from_origin for end in ends), message.count))
    return found, losses


def named(found, name):
    return [event for event in found if event["event"].endswith(":" + name)]


def check_introductions(found, count):
    """Each of the workload's threads says who it is, and which name it has."""
    marks = named(found, "sys_enter_lseek")
    assert len(marks) == count
    for event in marks:
        number = event["fields"]["whence"]
        assert (event["pid"], event["tid"]) == divmod(event["fields"]["offset"], 1 << 32)
        assert event["comm"] == (f"short-{number}" if number else "kernel_workload")


def test_only_what_was_asked_for_and_on_the_monotonic_clock():
    before = time.monotonic_ns()
    record(["-e", "sys_enter_lseek"], "mark 1000")
    found, losses = read_trace()
    assert [event["fields"]["offset"] for event in found] == list(range(1000))
    assert before < found[0]["ts"] < found[-1]["ts"] < time.monotonic_ns()
    assert set(found[0]["context"]) == {"common_flags", "common_preempt_count"}
    assert losses == []
    assert "name: sys_enter_lseek" in Path("weft.trace/weft/formats/syscalls/sys_enter_lseek").read_text()


def test_weft_reads_the_same_values_as_babeltrace2():
    record(["-e", "sched", "-e", "raw_syscalls", "-e", "task", "-e", "signal"], "threads 10 sleep 5")
    theirs, _ = read_trace()
    ours = events()
    assert named(theirs, "sched_switch") and named(theirs, "sys_enter")[0]["fields"]["args"]

    def comparable(found):
        return sorted(json.dumps([event[key] for key in theirs[0]], sort_keys=True) for event in found)

    assert comparable(ours) == comparable(theirs)


def test_the_trace_starts_at_the_exec():
    record(["-e", "syscalls", "-e", "sched_process_exec"], "mark 1")
    found, _ = read_trace()
    assert [event["event"] for event in found[:2]] == ["sched:sched_process_exec", "syscalls:sys_exit_execve"]
    assert {event["comm"] for event in found} == {"kernel_workload"}


def test_short_lived_threads_and_children_have_their_ids_and_names():
    record(MARKS, "threads 2000")
    check_introductions(read_trace()[0], 4000)


def test_a_thread_that_calls_exec_becomes_the_process():
    record(MARKS, "exec-in-thread 0")
    check_introductions(read_trace()[0], 1)


def test_other_processes_are_left_out():
    with subprocess.Popen([WORKLOAD, *"mark 1 sleep 1".split() * 2000]) as stranger:
        record(MARKS, "introduce 0 sleep 50")
        stranger.kill()
    check_introductions(read_trace()[0], 1)


def test_a_context_switch_is_under_the_thread_that_leaves():
    record(["-e", "sched_switch"], "threads 20 sleep 5")
    switches = read_trace()[0]
    assert len(switches) >= 2
    for event in switches:
        assert (event["tid"], event["comm"]) == (event["fields"]["prev_pid"], event["fields"]["prev_comm"])


@pytest.mark.parametrize("unshare", ["-pf", "-pf --mount-proc"])
def test_ids_are_those_of_the_recorders_pid_namespace(unshare):
    require_namespaces()
    record([*MARKS, "-e", "sched_switch"], "threads 300 sleep 5", ["unshare", *unshare.split()])
    found, _ = read_trace()
    check_introductions(found, 600)
    ours = [event for event in named(found, "sched_switch") if event["tid"] != 0]
    assert ours and all(event["fields"]["prev_pid"] == event["tid"] < 1000 for event in ours)


def test_a_program_in_its_own_pid_namespace_has_the_recorders_ids():
    require_namespaces()
    weft("record", *MARKS, "-e", "sched_process_fork", "--", "unshare", "-pf", WORKLOAD, "introduce", "0")
    fork, mark = read_trace()[0]
    assert mark["fields"]["offset"] == (1 << 32) + 1
    assert mark["pid"] == mark["tid"] == fork["fields"]["child_pid"] != 1


def test_times_are_those_of_the_recorders_time_namespace():
    require_namespaces()
    if not Path("/proc/self/timens_offsets").exists():
        pytest.skip("this kernel has no time namespaces")
    before = time.monotonic_ns()
    record(MARKS, "mark 1", ["unshare", "-Tf", "--monotonic", "1000"])
    assert before < read_trace()[0][0]["ts"] - 1000 * 10**9 < time.monotonic_ns()


@pytest.mark.parametrize(
    "steps",
    [
        "mark 30000",
        f"{STOP} mark 15000 {CONTINUE} sleep 100 {STOP} mark 14990 {CONTINUE} sleep 100 mark 10",
        f"mark 10 sleep 100 {STOP} mark 29990 {CONTINUE}",
    ],
    ids=["overload", "two gaps", "at the very end"],
)
def test_with_a_tiny_buffer_every_event_is_read_or_lost_and_placed(steps):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    weft("record", *MARKS, "--buffer", "8K", "--", *one_cpu, WORKLOAD, *steps.split())
    found, losses = read_trace()
    lost = sum(count for _, _, count in losses)
    assert len(found) + lost == 30000 and (lost > 0 or STOP not in steps)
    assert (info()["events"], info()["lost"]) == (len(found), lost)

    kept = [(event["fields"]["offset"], event["ts"]) for event in found] + [(30000, 1 << 63)]
    gaps = [(a[1], b[1], b[0] - a[0] - 1) for a, b in itertools.pairwise(kept) if b[0] != a[0] + 1]
    for begin, end, missing in gaps:
        assert sum(count for start, stop, count in losses if start < end and stop > begin) >= missing
    for start, stop, _ in losses:
        assert any(start < end and stop > begin for begin, end, _ in gaps)


def test_a_filter_applies_to_the_events_that_have_its_fields():
    record(["-e", "sys_*_lseek", "--filter", "offset >= 90 && fd == 777"], "mark 100")
    found, _ = read_trace()
    assert [event["fields"]["offset"] for event in named(found, "sys_enter_lseek")] == list(range(90, 100))
    assert len(named(found, "sys_exit_lseek")) == 100


def test_an_event_that_is_picked_twice_passes_either_filter():
    picks = [
        "-e",
        "sys_enter_lseek",
        "--filter",
        "offset == 3",
        "-e",
        "sys_enter_lse*",
        "--filter",
        "offset > 7",
    ]
    record(picks, "mark 10")
    assert [event["fields"]["offset"] for event in read_trace()[0]] == [3, 8, 9]


def test_each_channel_has_its_own_events():
    record(["--channel", "a", *MARKS, "--channel", "b", "-e", "sys_exit_lseek", "--buffer", "64K"], "mark 50")
    assert info()["counts"] == {"syscalls:sys_enter_lseek": 50, "syscalls:sys_exit_lseek": 50}


def test_messages_are_the_kernels_with_its_symbols():
    record(["-e", "hrtimer_start", "-e", "sched_switch"], "sleep 5 sleep 50")
    text = weft("report").stdout
    assert re.search(
        r"prev_comm=kernel_workload prev_pid=\d+ prev_prio=\d+ prev_state=S ==> next_comm=", text
    )
    symbols_are_hidden = int(Path("/proc/kallsyms").read_text().splitlines()[-1].split()[0], 16) == 0
    assert ("function=0x" if symbols_are_hidden else "function=hrtimer_wakeup ") in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-e", "sched_swich"], ["no kernel event matches 'sched_swich'", "sched:sched_switch"]),
        (["-e", "syscals"], ["did you mean syscalls"]),
        (["-e", "sched", "--filter", "nxt_pid == 1"], ["no field 'nxt_pid'", "next_pid"]),
        (
            ["-e", "sched_switch", "--filter", "next_pid == abc"],
            ["the kernel says", "next_pid == abc\n", "^"],
        ),
        (["-e", "sched_switch", "--filter", "(next_pid == 1"], ["the kernel says"]),
        (["-e", "sched_switch", "--buffer", "4000G"], ["GiB", "--buffer"]),
    ],
)
def test_bad_options_are_explained_before_anything_runs(options, words):
    message = weft("record", *options, "--", "touch", "ran", status=125).stderr
    assert all(word in message for word in words), message
    assert os.listdir() == []


def test_a_recording_with_no_events_says_why():
    assert "--filter" in record(MARKS, "sleep 1").stderr


def test_an_unprivileged_user_is_told_the_remedy():
    if os.geteuid() != 0:
        pytest.skip("changing user needs root")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        copy = shutil.copy(WEFT, folder)
        settings = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": folder}
        message = run(copy, "record", "-e", "sched", "--", "true", status=125, **settings).stderr
        assert "permission" in message and "sudo" in message
        assert "sudo" in run(copy, "list", status=1, **settings).stderr
        theirs = json.loads(run(copy, "doctor", "--json", **settings).stdout)
        assert theirs["tracepoints"]["available"]
        assert not theirs["tracefs"]["available"] and "sudo" in theirs["tracefs"]["remedy"]
        assert os.listdir(folder) == ["weft"]


def test_tracefs_is_found_wherever_it_is_mounted():
    require_namespaces()
    require_tool("setpriv")
    os.mkdir("a place")
    # Without CAP_SYS_ADMIN, weft cannot mount one of its own.
    script = (
        'umount -a -t tracefs; mount -t tracefs x "a place" && exec setpriv --bounding-set -sys_admin "$@"'
    )
    record(MARKS, "mark 5", ["unshare", "-m", "sh", "-c", script, "sh"])
    assert info()["events"] == 5


def test_a_private_mount_is_hidden_from_the_program():
    require_namespaces()
    view = "readlink /proc/self/ns/mnt; cat /proc/self/mountinfo; ls -l /proc/self/fd | grep -c instances"
    recording = f"{WEFT} record -e sched_process_exec -- sh -c '{view}'"
    script = f"umount -a -t tracefs; ({view}) >before; {recording} >during"
    run("unshare", "-m", "sh", "-c", script, status=None)
    assert Path("during").read_text() == Path("before").read_text()
    assert info()["events"] >= 3


def instances_of(pid):
    return [name for name in in_tracefs("ls instances").split() if name.startswith(f"weft-{pid}-")]


def start_recorder(output, wrapper=()):
    """A recorder whose program runs until its stdin is closed."""
    command = [
        *wrapper,
        WEFT,
        "record",
        "-o",
        output,
        "-e",
        "sched_process_exit",
        "--",
        "sh",
        "-c",
        "echo; read x",
    ]
    recorder = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert recorder.stdout.readline() == b"\n"
    return recorder


def test_nothing_is_left_changed():
    require_namespaces()
    settings = (
        "cat tracing_on trace_clock trace_options buffer_size_kb set_event set_event_pid current_tracer"
    )
    before = in_tracefs(settings)
    with start_recorder("weft.trace") as recorder:
        assert instances_of(recorder.pid)
        assert in_tracefs(settings) == before
    assert instances_of(recorder.pid) == []
    with subprocess.Popen(
        [WEFT, "record", "-e", "sched_switch", "--filter", "next_pid == x", "--", "true"]
    ) as failed:
        assert failed.wait() == 125
    assert instances_of(failed.pid) == []
    assert in_tracefs(settings) == before


def test_a_killed_recorders_instances_are_removed_and_nobody_elses():
    require_namespaces()
    hand_made = f"weft-{os.getpid()}-0-0"
    in_tracefs(f"mkdir instances/{hand_made}")
    try:
        with start_recorder("living", ["unshare", "-pf"]):
            with start_recorder("killed") as killed:
                assert instances_of(killed.pid)
                killed.kill()
            record(MARKS, "mark 1")
            assert instances_of(killed.pid) == []
            assert instances_of(os.getpid()) == [hand_made]
        assert info("living")["counts"] == {"sched:sched_process_exit": 1}
    finally:
        in_tracefs(f"rmdir instances/{hand_made}")


def test_list_gives_events_and_fields():
    assert "sched:sched_switch" in weft("list").stdout.split("\n")
    listed = json.loads(weft("list", "--json", "-e", "sched_switch").stdout)["events"]
    assert [event["name"] for event in listed] == ["sched:sched_switch"]
    assert {"name": "next_pid", "type": "pid_t"} in listed[0]["fields"]
    assert re.search(r"next_pid +pid_t", weft("list", "--fields", "-e", "sched_switch").stdout)
