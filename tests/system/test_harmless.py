"""The traced program behaves as it would alone, and every event is recorded or counted."""

import collections
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import ctf_oracle
import pytest
from harness import SOURCE, WEFT, events, info, program, require_tool, run, weft
from tracepoint_support import (
    AS_NOBODY,
    PROGRAMS,
    compile_program,
    names_and_fields,
    needs_root,
    public_folder,
    record_hazard,
    started,
    tell,
    wait_until,
)

CLOCKS = pytest.mark.parametrize("env", [{}, {"WEFT_CLOCK": "monotonic"}], ids=["counter", "monotonic"])


def check_ticks(emitted):
    """All are there, under the ids that their emitters saw, and in each thread's own order."""
    summary = info()
    assert (summary["events"], summary["lost"], summary["complete"]) == (emitted, 0, True)
    ticks = [event for event in events() if event["event"] == "test:tick"]
    for event in ticks:
        assert (event["pid"], event["tid"]) == (event["fields"]["own_pid"], event["fields"]["own_tid"])
    return ticks


@CLOCKS
@pytest.mark.parametrize("hazard", ["fork", "daemon 500", "longjmp"])
def test_every_event_arrives(hazard, env):
    latest = {}
    for event in check_ticks(record_hazard(*hazard.split(), env=env)):
        sequence = event["fields"]["sequence"]
        assert latest.get(event["tid"], sequence - 1) == sequence - 1
        latest[event["tid"]] = sequence
    run("babeltrace2", "-o", "dummy", "weft.trace")


def test_vfork_spawn_and_exec():
    assert len({event["pid"] for event in check_ticks(record_hazard("exec"))}) == 3


def test_without_rseq():
    check_ticks(record_hazard("fork", env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}))


@CLOCKS
def test_signal_handlers_interrupt_events(env):
    emitted = record_hazard("signals", 2_000_000, env=env)
    summary = info()
    assert (summary["events"], summary["lost"]) == (emitted, 0)
    assert summary["counts"]["test:plain"] == 2_000_000 and summary["counts"]["test:handler"] > 10


def test_a_thousand_idle_threads_and_more_short_ones_than_slots():
    check_ticks(record_hazard("crowd", 17_000, options=["--buffer", "256K", "--blocking"]))
    assert len(os.listdir("weft.trace")) < 200
    run("babeltrace2", "-o", "dummy", "weft.trace")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_dying_program_keeps_its_finished_events(number):
    check_ticks(record_hazard("die", int(number), status=128 + number))


@CLOCKS
def test_time_and_cpu_are_true_across_migrations(env):
    record_hazard("hop", env=env)
    hops = events()
    assert len(hops) == 400 and all(event["cpu"] == event["fields"]["own_cpu"] for event in hops)
    slack_ns = 2000
    for event, following in zip(hops, hops[1:], strict=False):
        assert (
            event["fields"]["before_ns"] - slack_ns
            <= event["ts"]
            <= following["fields"]["before_ns"] + slack_ns
        )


def test_thread_names_follow_renaming():
    record_hazard("rename")
    assert [event["comm"] for event in events()] == ["hazards", *["second"] * 100, "third"]


@pytest.mark.parametrize("options", [[], ["--buffer", "16K", "--blocking"]])
def test_payloads_arrive_whole_or_are_counted(options):
    emitted = record_hazard("sizes", options=options)
    pattern = "".join(chr(ord("a") + index % 23) for index in range(360_000))
    fields = [fields for _, fields in names_and_fields()]
    assert all(each == {"size": each["size"], "text": pattern[: each["size"]], "after": 7} for each in fields)
    assert fields[-1]["size"] > 190_000
    assert len(fields) + info()["lost"] == emitted and info()["lost"] == 1


def test_events_outside_main():
    weft("record", "--", program("lifetime"))
    assert [fields["place"] for _, fields in names_and_fields()] == [
        *("first constructor", "static constructor", "thread-local destructor", "key destructor"),
        *("atexit", "static destructor", "last destructor"),
    ]


def test_a_thousand_rounds_of_plugins():
    weft("record", "--", program("loader"), 1000, program("plugin_one.so"), program("plugin_two.so"))
    expected = []
    for round in range(1000):
        expected += [("test:shared", {"round": round})] * 2
        expected += [("test:shared", {"text": "two", "half": round / 2}), ("test:unloading", {})]
    assert names_and_fields() == [*expected, ("test:shared", {"round": -1}), ("test:unloading", {})]


def test_a_library_loaded_at_start():
    library = compile_program("gcc", "-shared", "-fPIC", PROGRAMS / "plugin_one.c", output="libone.so")
    Path("main.c").write_text("void enter(int); int main(void) { enter(4); }")
    run("gcc", "main.c", "-L.", "-lone", "-Wl,-rpath,$ORIGIN", "-o", "main")
    weft("record", "--", "./main")
    assert names_and_fields() == [("test:shared", {"round": 4}), ("test:unloading", {})]
    assert f"round:s32  ({library.name})" in weft("list", "./main").stdout


def flood(recorder, before_the_flood):
    """Returns how many events the program emitted, once it has ended."""
    assert recorder.stdout.readline() == "ready\n"
    before_the_flood()
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    return int(recorder.stdout.readline())


def test_a_stopped_recorder_costs_events_and_counts_them_exactly():
    with started(WEFT, "record", "--buffer", "64K", "--", program("hazards"), "flood", 3_000_000) as recorder:
        emitted = flood(recorder, lambda: recorder.send_signal(signal.SIGSTOP))
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0 and "events were lost" in recorder.stderr.read()
    summary = info()
    assert summary["lost"] > 2_900_000 and summary["events"] + summary["lost"] == emitted
    assert summary["losses"][-1]["end_ns"] > summary["losses"][-1]["begin_ns"] >= summary["last_ns"]
    assert ctf_oracle.read("weft.trace")[1] == summary["lost"]


def test_short_threads_stay_in_bounded_memory_under_a_stopped_recorder():
    with started(WEFT, "record", "--buffer", "256K", "--", program("hazards"), "later", 17_000) as recorder:
        emitted = flood(recorder, lambda: recorder.send_signal(signal.SIGSTOP))
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    summary = info()
    assert summary["events"] + summary["lost"] == emitted


def test_each_loss_lies_in_its_gap():
    emitted = record_hazard("flood", 1_000_000, options=["--buffer", "4K"], input="\n")
    summary, kept = info(), events("-e", "test:plain", "-n", 50_000)
    assert summary["lost"] > 0 and summary["events"] + summary["lost"] == emitted
    for before, after in zip(kept, kept[1:], strict=False):
        if after["fields"]["index"] != before["fields"]["index"] + 1:
            assert any(
                loss["begin_ns"] <= after["ts"] and loss["end_ns"] >= before["ts"]
                for loss in summary["losses"]
            )


def test_blocking_loses_nothing():
    emitted = record_hazard("signals", 1_000_000, options=["--buffer", "4K", "--blocking"])
    assert (info()["events"], info()["lost"]) == (emitted, 0)


@pytest.mark.parametrize("options", [[], ["--blocking"]])
def test_a_killed_recorder_never_blocks_the_program(options):
    with started(
        WEFT, "record", "--buffer", "64K", *options, "--", program("hazards"), "flood", 100_000_000
    ) as recorder:
        assert flood(recorder, recorder.kill) == 100_000_001
    assert info()["complete"] is False


@pytest.mark.parametrize("filler", [0, 1, 255, 1000, 1001, 1002])
def test_a_program_that_scribbles_is_reported(filler):
    with started(WEFT, "record", "--", program("hazards"), "scribble", filler) as recorder:
        flood(recorder, lambda: wait_until(lambda: info()["events"] == 1000))
        assert "has overwritten the memory" in recorder.stderr.read() and recorder.wait() == 0
    assert info()["counts"]["test:tick"] >= 1000 and info()["lost"] > 0
    run("babeltrace2", "-o", "dummy", "weft.trace")


@pytest.mark.parametrize("limit", ["-v 300000", "-f 2000", "-n 8"])
def test_tight_limits(limit):
    output = weft(
        "record", "--blocking", "--", "bash", "-c", f"ulimit {limit}; exec {program('hazards')} plain 50000"
    ).stdout
    assert info()["events"] == int(output)


def test_a_ring_that_cannot_be_made_is_reported():
    result = weft("record", "--", "bash", "-c", f"ulimit -f 10; exec {program('hazards')} plain 5")
    assert result.stdout == "5\n" and "could not make a ring (File too large)" in result.stderr


def test_an_untraced_program_holds_nothing():
    with started(program("puppet")) as puppet:
        tell(puppet, "t 1000")
        folder = Path(f"/proc/{puppet.pid}")
        assert len(os.listdir(folder / "task")) == 1
        assert [number for number in os.listdir(folder / "fd") if int(number) < 800] == ["0", "1", "2"]
        assert "weft-ring" not in (folder / "maps").read_text()
        assert re.search(r"SigCgt:\s+0+\n", (folder / "status").read_text())


def test_the_documented_system_calls_are_all_that_it_makes():
    require_tool("strace")

    def calls(*command):
        run(*command, "strace", "-f", "-o", "calls", program("hazards"), "fork")
        return set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.MULTILINE))

    added = calls(WEFT, "record", "--buffer", "4K", "--blocking", "--") - calls()
    documented = set(re.findall(r"`(\w+)`", (SOURCE / "docs/tracepoints.md").read_text()))
    assert "memfd_create" in added and added <= documented


def test_a_wrong_token_is_refused():
    def record_with(edit):
        script = f"WEFT_RECORDER=$(echo \"$WEFT_RECORDER\" | awk '{{ {edit}; print }}') {program('hazards')} plain 5"
        return weft("record", "--", "sh", "-c", script).stderr

    assert "5 events" in record_with("$1 = $1")
    assert "No program showed any tracepoints" in record_with('$3 = "0123456789abcdef0123456789abcdef"')


def test_a_program_of_another_version_is_refused_in_words():
    script = """import os, socket, struct
_, _, token, address = os.environ["WEFT_RECORDER"].split()[:4]
recorder = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
recorder.connect("\\0" + address)
recorder.send(struct.pack("I32sI", 99, token.encode(), os.getpid()))"""
    assert "whose layout has version 99" in weft("record", "--", sys.executable, "-c", script).stderr


def test_two_recorders_inside_each_other():
    inner = [WEFT, "record", "-o", "inner", "-u", "test:depth", "--"]
    weft("record", "-o", "outer", "--", *inner, program("fields_c"))
    assert info("inner")["counts"] == {"test:depth": 1} and info("outer")["events"] == 18


@needs_root
def test_a_server_that_drops_privileges():
    assert len({event["pid"] for event in check_ticks(record_hazard("drop"))}) == 2


@needs_root
def test_a_sandboxed_child_is_recorded_or_counted():
    check_ticks(record_hazard("sandbox", 0))
    record_hazard("sandbox", 1)
    assert (info()["events"], info()["lost"]) == (1, 10)


@needs_root
def test_an_ordinary_user_records_but_not_a_setuid_program():
    with public_folder("hazards") as folder:
        command = ["./weft", "record", "--", "./hazards", "plain", "7"]
        assert "7 events" in run(*command, cwd=folder, **AS_NOBODY).stderr
        shutil.chown(folder / "hazards", 1)
        os.chmod(folder / "hazards", 0o4755)
        assert "off in a setuid program" in run(*command, cwd=folder, **AS_NOBODY).stderr


@needs_root
def test_ids_in_an_inner_pid_namespace_are_the_recorders():
    command = ["unshare", "-pf", program("hazards"), "threads", "20"]
    # A thread waits only so long for the recorder to learn its id, and weft says if that was too short.
    wait_until(lambda: "warning" not in weft("record", "-e", "sched_process_exit", "--", *command).stderr)
    threads = collections.defaultdict(set)
    for event in events():
        threads[event["event"]].add((event["pid"], event["tid"]))
    assert len(threads["test:tick"]) == 20 and threads["test:tick"] < threads["sched:sched_process_exit"]


@needs_root
@pytest.mark.parametrize("flags", ["-pf", "-pf --mount-proc"])
def test_two_recorders_in_pid_namespaces_of_their_own(flags):
    def command(name):
        return [
            "unshare",
            *flags.split(),
            str(WEFT),
            "record",
            "-o",
            name,
            "--",
            str(program("hazards")),
            "threads",
            "50",
        ]

    recorders = [
        subprocess.Popen(command(name), stdout=subprocess.DEVNULL) for name in ("weft.trace", "other")
    ]
    assert [recorder.wait() for recorder in recorders] == [0, 0]
    check_ticks(50)
    assert info("other")["events"] == 50
