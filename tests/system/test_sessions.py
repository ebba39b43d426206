"""Named sessions, the flight recorder, triggers, and what survives the recorder's death."""

import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness import WEFT, events, info, program, run, weft
from kernel_support import require
from tracepoint_support import (
    AS_NOBODY,
    needs_root,
    public_folder,
    record_hazard,
    sequences,
    started,
    tell,
    wait_until,
)


@pytest.fixture(autouse=True)
def own_sessions(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS", str(tmp_path_factory.mktemp("sessions")))
    yield
    for session in status()["sessions"]:
        weft("stop", session["name"], status=None)


@pytest.fixture
def puppet():
    with started(program("puppet")) as process:
        tell(process, "t 0")
        yield process


def status(*name):
    return json.loads(weft("status", "--json", *name).stdout)


def play(orders, *options, **settings):
    """Records a puppet that follows the orders, and returns what weft said."""
    return weft(
        "record", *options, "--", program("puppet"), input="\n".join(orders) + "\n", **settings
    ).stderr


def snapshots():
    return sorted(str(path) for path in Path().glob("weft.trace.snapshot-*"))


def test_a_session_from_start_to_stop(puppet):
    weft("start", "shop", "-p", puppet.pid)
    assert "running already" in weft("start", "shop", "-o", "other", "-p", puppet.pid, status=125).stderr
    tell(puppet, "t 2")
    weft("pause", "shop")
    tell(puppet, "t 50000", "r 50000")
    assert status("shop")["state"] == "paused"
    weft("resume")
    tell(puppet, "t 1")
    [channel] = status("shop")["channels"]
    assert (channel["name"], channel["events"], channel["lost"]) == ("default", 3, 0) and channel["bytes"] > 0
    assert "channel default (stream): 3 events, 0 lost" in weft("status").stdout
    assert "4 events, 0 lost" in weft("stop", "shop").stderr
    _, before, resume, after = events()
    assert resume["event"] == "weft:resume"
    assert before["ts"] < resume["ts"] - resume["fields"]["paused_ns"] < resume["ts"] < after["ts"]
    assert sequences() == [0, 1, 50002] and info()["complete"] and status() == {"sessions": []}
    assert "there is no session 'shop'" in weft("stop", "shop", status=1).stderr


def test_a_session_that_ends_by_itself_waits_to_be_heard():
    log = weft("start", "once", "--", program("hazards"), "plain", 4).stderr.split("goes to ")[1].split()[0]
    wait_until(lambda: status("once")["state"] == "ended")
    assert Path(log).read_text() == "4\n"
    assert "4 events" in weft("stop", "once").stderr and status() == {"sessions": []}


def test_a_session_that_cannot_start_says_why():
    assert "no such command" in weft("start", "a", "--", "no-such-command", status=127).stderr
    assert "cannot name a session" in weft("start", "../a", "--", "true", status=125).stderr
    assert status() == {"sessions": []} and os.listdir() == []


def test_a_dead_session_is_recognised_and_cleared(puppet):
    weft("start", "doomed", "-p", puppet.pid)
    os.kill(status("doomed")["pid"], signal.SIGKILL)
    assert status() == {"sessions": [{"name": "doomed", "state": "dead"}]}
    assert status() == {"sessions": []}
    weft("start", "doomed", "-p", puppet.pid)


@needs_root
def test_only_the_owner_or_root_controls_a_session():
    with public_folder() as folder:
        shared = {"cwd": folder, "env": {"WEFT_SESSIONS": str(folder)}}
        run("./weft", "start", "theirs", "--", "sleep", 10, **shared, **AS_NOBODY)
        stranger = run("./weft", "stop", "theirs", status=1, user=1, group=1, **shared)
        assert "only by its user and by root" in stranger.stderr
        run("./weft", "stop", "theirs", **shared)


def test_the_flight_recorder_keeps_the_newest_and_mixes_with_streaming(puppet):
    channels = [
        "--channel",
        "rare",
        "-u",
        "request",
        "--channel",
        "busy",
        "-u",
        "tick",
        "--overwrite",
        "--buffer",
        "64K",
    ]
    weft("start", "flight", "-p", puppet.pid, *channels, "--context", "callstack-user")
    tell(puppet, "s 0", "f", "t 200000")
    assert status("flight")["channels"][1]["overwritten"] > 190_000
    assert not list(Path("weft.trace").glob("busy*"))
    path = weft("snapshot", "flight").stdout.strip()
    tell(puppet, "t 5")
    weft("snapshot", "flight", "-o", "second")
    weft("stop", "flight")

    for trace, total in ((path, 200_000), ("second", 200_005), ("weft.trace", 200_005)):
        summary, kept = info(trace), sequences(trace)
        # The first is the forked child's only event, which the busy thread has not pushed out.
        assert kept == [0, *range(total - len(kept) + 1, total)] and len(kept) > 300
        assert (summary["events"] + summary["overwritten"], summary["lost"]) == (total + 3, 0)
        assert summary["counts"]["test:request_begin"] == 1 and summary["complete"]
        last = events(trace, "--reverse", "-n", 1)[0]
        assert last["comm"] == "puppet" and "main" in [
            frame.get("symbol") for frame in last["context"]["callstack_user"]
        ]
        run("babeltrace2", "-o", "dummy", trace)


def test_a_buffer_of_several_blocks_is_written_whole():
    emitted = record_hazard("signals", 1_000_000, options=["--overwrite", "--buffer", "3M"])
    summary = info()
    assert summary["events"] + summary["overwritten"] == emitted and summary["events"] > 150_000
    assert (
        f"{summary['events']} Event messages"
        in run("babeltrace2", "weft.trace", "-c", "sink.utils.counter").stdout
    )
    assert weft("report", "--strict", "--reverse", "-n", 1, "-e", "plain").stdout.endswith("index=999999\n")


def test_one_slow_request_in_ten_thousand():
    require("tracefs")
    options = ["--overwrite", "--buffer", "1M", "-e", "sched:sched_switch", "--context", "callstack-user"]
    with started(
        WEFT, "record", *options, "--snapshot-on", "test:request>400ms", "--", program("puppet")
    ) as recorder:
        tell(recorder, "r 7000", "s 500000")
        wait_until(snapshots)
        errors = recorder.communicate("r 20000\n")[1]
    assert snapshots() == ["weft.trace.snapshot-1"] and "test:request took" in errors
    found = events(snapshots()[0])
    begin = next(index for index, event in enumerate(found) if event["fields"].get("microseconds") == 500_000)
    end = next(index for index in range(begin, len(found)) if found[index]["event"] == "test:request_end")
    assert any(
        "nanosleep" in frame.get("symbol", "")
        for event in found[begin:end]
        for frame in event["context"]["callstack_user"]
    )


@pytest.mark.parametrize(
    ("orders", "trigger", "reason", "status"),
    [
        (["t 10"], "test:tick if sequence == 7", "sequence == 7", 0),
        (["t 10", "s 0"], "request", "request", 0),
        (["t 10", "w now"], "crash", "the program asked", 0),
        (["t 10", "x"], "crash", "crashed with SIGSEGV", 139),
    ],
)
def test_triggers(orders, trigger, reason, status):
    assert reason in play(orders, "--overwrite", "--snapshot-on", trigger, status=status)
    assert [sequences(path)[:8] for path in snapshots()] == [list(range(8))]


def test_what_follows_a_trigger_does_not_push_it_out():
    play(["s 300000", "t 500000"], "--overwrite", "--buffer", "16K", "--snapshot-on", "request>250ms")
    assert info(snapshots()[0])["counts"]["test:request_begin"] == 1
    assert "test:request_begin" not in info()["counts"]


def test_a_kernel_event_triggers():
    require("tracefs")
    play(["t 1", "s 1"], "-e", "syscalls", "--overwrite", "--snapshot-on", "sys_enter_write if fd == 1")
    assert sequences(snapshots()[0]) == [0]


def test_a_request_is_one_trigger_however_many_channels_record_it():
    said = play(
        ["t 1", "w now"], "--channel", "keep", "-u", "tick", "--channel", "busy", "-u", "*", "--overwrite"
    )
    assert "more trigger" not in said and len(snapshots()) == 1 and info()["counts"]["weft:snapshot"] == 1
    both = ["--channel", "one", "-u", "*", "--channel", "two", "-u", "*", "--overwrite"]
    assert "2 more triggers" in play(["w again"] * 3, *both, "--snapshot-interval", "1h")


@pytest.mark.parametrize(
    "triggers, first, second",
    [
        (["tick"], ["-u", "tick"], ["-u", "tick", "--context", "callstack-user"]),
        (["tick", "test:t*"], ["-u", "tick"], ["-u", "request"]),
        (["tick"], ["-u", "tick", "--filter", "sequence < 2"], ["-u", "tick", "--filter", "sequence > 0"]),
        (["request>100us"], ["-u", "request"], ["-u", "request"]),
        (["sys_enter_write if fd == 1"], ["-e", "sys_enter_write"], ["-e", "sys_enter_write"]),
        (
            ["sys_enter_write"],
            ["-e", "sys_enter_write"],
            ["-e", "sys_enter_write", "--context", "callstack-user"],
        ),
    ],
)
def test_each_event_is_one_trigger(triggers, first, second):
    if "-e" in first:
        require("tracefs")
        require("perf")
    options = [word for trigger in triggers for word in ("--snapshot-on", trigger)]
    orders = ["t 1"] * 4 if "tick" in triggers else ["s 200"] * 4
    said = play(
        orders, *options, "--snapshot-interval", "1h", "--channel", "a", *first, "--channel", "b", *second
    )
    assert "3 more triggers" in said and len(snapshots()) == 1


def test_a_trigger_that_cannot_fire_is_reported():
    assert "fits no event" in play(
        ["t 3"], "--snapshot-on", "test:tik", "--snapshot-on", "tick if sequence > 5"
    )
    assert snapshots() == []
    assert "fits no event" in play(["t 1"], "--snapshot-on", 'tick if sequence == "x"')
    assert "has no unit" in play([], "--snapshot-on", "request>10", status=125)
    assert "is not a trigger" in play([], "--snapshot-on", "tick sequence == 1", status=125)


def test_snapshots_are_limited_in_rate_and_number():
    assert "99 more triggers" in play(["t 100"], "--snapshot-on", "tick", "--snapshot-interval", "1h")
    assert len(snapshots()) == 1
    limits = ["--snapshot-interval", "0", "--max-snapshots", "3"]
    with started(WEFT, "record", "--snapshot-on", "tick", *limits, "--", program("puppet")) as recorder:
        for count in (2, 3, 4, 4):
            tell(recorder, "t 1")
            wait_until(lambda count=count: len(snapshots()) == count)
        recorder.communicate()
    assert len(snapshots()) == 4


def test_max_size_drops_the_oldest_files():
    play(["t 1000000"], "--max-size", "2M")
    summary, size = (
        info(),
        sum(path.stat().st_size for path in Path("weft.trace").rglob("*") if path.is_file()),
    )
    assert 2**20 < size <= 2**21 and summary["events"] + summary["overwritten"] == 1_000_000
    assert sequences() == list(range(summary["overwritten"], 1_000_000))
    run("babeltrace2", "-o", "dummy", "weft.trace")


def test_a_channels_size_counts_all_the_files_that_max_size_leaves(puppet):
    weft("start", "shop", "-p", puppet.pid, "--max-size", "2M", "--blocking")
    tell(puppet, "t 1000000")
    weft("pause")
    [channel] = status("shop")["channels"]
    weft("stop")
    size = sum(path.stat().st_size for path in Path("weft.trace").glob("user_*"))
    assert channel["bytes"] == pytest.approx(size, rel=0.1)


def test_max_size_keeps_losses_apart_from_what_it_drops():
    result = weft(
        "record", "--max-size", "1M", "--buffer", "256K", "--", program("hazards"), "signals", 8_000_000
    )
    summary = info()
    assert summary["events"] + summary["lost"] + summary["overwritten"] == int(result.stdout)
    assert f"{summary['events']:,} events, {summary['lost']:,} lost" in result.stderr


def test_live_prints_events_as_they_happen(puppet):
    with started(WEFT, "record", "--live", "-p", puppet.pid) as recorder:
        wait_until(Path("weft.trace").exists)
        for sequence in range(3):
            tell(puppet, "t 1")
            assert f"test:tick: sequence={sequence} " in recorder.stdout.readline()
        puppet.communicate("t 5000\n")
        assert len(recorder.stdout.readlines()) == 5000 and recorder.wait() == 0


@pytest.mark.unsanitized
def test_a_recorder_that_is_killed_leaves_all_but_the_last_second():
    generator = random.Random(7)
    for _ in range(10):
        names = [f"trace{index}" for index in range(10)]
        due = {name: generator.uniform(0, 1.6) for name in names}
        with contextlib.ExitStack() as stack:
            recorders = {
                name: stack.enter_context(started(WEFT, "record", "-o", name, "--", program("puppet")))
                for name in names
            }
            history = {name: [] for name in names}
            for name in names:
                tell(recorders[name], "t 0")
                wait_until(Path(name).exists)
            # A stall of the whole machine is no time that a recorder could have used.
            elapsed, latest = 0, time.monotonic()
            while due:
                now = time.monotonic()
                elapsed, latest = elapsed + min(now - latest, 0.03), now
                for name in list(due):
                    tell(recorders[name], "t 20")
                    history[name].append(elapsed)
                    if elapsed > due[name]:
                        recorders[name].kill()
                        recorders[name].wait()
                        del due[name]
                time.sleep(0.01)
        for name, times in history.items():
            summary, kept = info(name), events(name)
            assert summary["complete"] is False
            assert summary["events"] == len(kept)
            # A kill in the middle of writing leaves one CPU's file ahead of another's.
            mark = Path(name, "weft/written_until")
            until = int(mark.read_text() or 0) if mark.exists() else 0
            whole = [event["fields"]["sequence"] for event in kept if event["ts"] < until]
            assert whole == list(range(len(whole)))
            assert len(whole) >= 20 * sum(moment < times[-1] - 1 for moment in times)
            assert events(name, "--reverse", "-n", 1) == kept[-1:]
            run("rm", "-r", name)


def test_a_session_and_its_snapshots_as_tracedat(puppet):
    weft("start", "one", "-p", puppet.pid, "-o", "x.dat")
    assert status("one")["output"] == os.path.abspath("x.dat")
    tell(puppet, "t 5")
    assert weft("snapshot", "one").stdout == os.path.abspath("x.snapshot-1.dat") + "\n"
    weft("snapshot", "one", "-o", "folder")
    tell(puppet, "t 2")
    assert "x.dat; next" in weft("stop", "one").stderr
    assert sorted(os.listdir()) == ["folder", "x.dat", "x.snapshot-1.dat"]
    assert events("x.snapshot-1.dat") == events("folder") == events("x.dat")[:-2]
    assert info("x.dat")["events"] == 7
