"""A recording stops, complete and with the reason, before it takes the last of a disk. Each disk is a private tmpfs."""

import json
import os
from pathlib import Path

import pytest
from harness import WEFT, events, info, program, run, weft
from kernel_support import require, require_namespaces
from tracepoint_support import sequences

MIB = 2**20
REASON = "the disk was nearly full"
# Some 30 MiB of trace.
TICKS = f"{program('hazards')} plain 1600000"


def on_disk(size, script):
    """Runs a script beside the folder `disk`, and copies that to `kept`. Returns its result and the free bytes."""
    require_namespaces()
    os.mkdir("disk")
    whole = f"""
        mount -t tmpfs -o size={size} none disk
        await() {{ for _ in $(seq 6000); do eval "$1" && return; sleep 0.01; done; exit 1; }}
        {script}
        stat -fc '%a * %S' disk >free
        cp -r disk kept"""
    environment = {"PATH": f"{WEFT.parent}:{os.environ['PATH']}", "WEFT_SESSIONS": os.getcwd()}
    result = run("unshare", "-m", "bash", "-ec", whole, env=environment)
    blocks, block_bytes = Path("free").read_text().split(" * ")
    return result, int(blocks) * int(block_bytes)


def check_stopped(path):
    result = weft("info", "--json", "--strict", path)
    summary = json.loads(result.stdout)
    assert summary["traces"][0]["environment"]["weft_stopped"] == REASON and REASON in result.stderr
    return summary


@pytest.mark.parametrize(
    "size, options, least_free",
    [
        (MIB, "", MIB // 8),
        (16 * MIB, "", 2 * MIB),
        (16 * MIB, "--max-size 1G", 2 * MIB),
        (16 * MIB, "--keep-free 12M", 6 * MIB),
        # A recorder that has stacks to write could otherwise fall behind.
        (
            16 * MIB,
            "--channel one -u test --channel two -u test --context callstack-user --blocking",
            2 * MIB,
        ),
    ],
)
def test_the_recording_stops_and_the_program_runs_on(size, options, least_free):
    result, free = on_disk(size, f"weft record -o disk/t {options} -- {TICKS}")
    assert result.stdout == "1600000\n" and "the disk is nearly full" in result.stderr
    assert "--buffer" not in result.stderr
    assert ("--keep-free" in result.stderr) == ("--keep-free" in options)
    assert least_free <= free < size * 15 // 16
    # The smallest disk has an eighth left beside the reserve and the buffers, which is some 7,000 events.
    assert check_stopped("kept/t")["events"] > min(10_000, size // 200)
    run("babeltrace2", "-o", "dummy", "kept/t")


def test_a_backlog_that_does_not_fit_is_counted_as_lost():
    held_up = f"sh -c 'kill -STOP $PPID; {TICKS}; kill -CONT $PPID'"
    _, free = on_disk("4m", f"weft record -o disk/t -- {held_up}")
    summary = check_stopped("kept/t")
    assert free >= MIB // 2 and summary["lost"] > 0 and summary["events"] + summary["lost"] == 1_600_000
    assert sequences("kept/t") == list(range(summary["events"]))
    assert min(loss["begin_ns"] for loss in summary["losses"]) >= summary["last_ns"]


def test_kernel_events_stop_too():
    require("tracefs")
    copy = "dd if=/dev/zero of=/dev/null bs=1 count=200000 status=none"
    _, free = on_disk("4m", f"weft record -o disk/t -e raw_syscalls -- {copy}")
    assert free >= MIB // 2 and check_stopped("kept/t")["events"] > 10_000


def test_a_small_recording_fits_a_large_disk_that_is_nearly_full():
    result, _ = on_disk(
        "200m",
        f"fallocate -l 182M disk/other; weft record -o disk/t -- {program('hazards')} plain 9000; rm disk/other",
    )
    assert "warning" not in result.stderr and info("kept/t")["events"] == 9000


def test_the_program_runs_even_if_nothing_can_be_recorded():
    waiting = "timeout 60 sh -c 'until test -e disk/t/weft/complete; do sleep 0.01; done; exit 7'"
    result, _ = on_disk("1000g", f"weft record -o disk/t --keep-free 1T -- {waiting} || echo $?")
    assert result.stdout == "7\n" and "keeps 1024.0 GiB" in result.stderr
    check_stopped("kept/t")


def test_the_room_of_the_trace_that_is_replaced_counts():
    script = f"""
        weft record -o disk/t -- {TICKS}
        weft record -o disk/t -- true
        weft record -o disk/t -- {program("hazards")} plain 100000 2>last"""
    on_disk("16m", script)
    assert "warning" not in Path("last").read_text() and info("kept/t")["events"] == 100_000


def test_another_program_takes_the_last_byte_while_weft_is_not_looking():
    filler = f"sh -c 'kill -STOP $PPID; cat /dev/zero >disk/other; {program('hazards')} plain 50000; kill -CONT $PPID'"
    result, _ = on_disk("16m", f"weft record -o disk/t -- {filler}")
    summary = check_stopped("kept/t")
    assert "the disk is nearly full" in result.stderr and summary["events"] + summary["lost"] == 50_000


def test_a_session_ends_when_another_program_fills_the_disk():
    script = """
        mkfifo orders; exec 3<>orders
        weft start idle -o disk/t -- sh -c 'read line <orders'
        trap 'echo >&3' EXIT
        fallocate -l 11M disk/other
        await 'weft status idle --json | tee status | grep -q ended'
        weft stop idle"""
    result, _ = on_disk("16m", script)
    assert "the disk is nearly full" in json.loads(Path("status").read_text())["warnings"][0]
    assert "the command runs on" in result.stderr
    check_stopped("kept/t")


def test_a_recording_to_a_trace_dat_leaves_room_to_convert_it():
    _, free = on_disk("16m", f"weft record -o disk/t.dat -- {TICKS}")
    assert os.listdir("kept") == ["t.dat"] and free >= 2 * MIB
    assert check_stopped("kept/t.dat")["events"] > 10_000


def test_a_flight_recorder_keeps_the_newest_that_fit_and_refuses_a_snapshot():
    trigger = "--snapshot-on 'tick if sequence == 1500000'"
    result, free = on_disk("4m", f"weft record -o disk/t --overwrite {trigger} -- {TICKS}")
    assert "too little space for a snapshot" in result.stderr and "count as overwritten" in result.stderr
    summary = info("--strict", "kept/t")
    assert os.listdir("kept") == ["t"] and free >= MIB // 2
    assert summary["events"] > 10_000 and summary["events"] + summary["overwritten"] == 1_600_000
    assert events("kept/t", "-r", "-n", 1)[0]["fields"]["sequence"] == 1_599_999


def test_a_snapshot_is_held_to_the_room_on_its_own_disk():
    script = f"""
        mkfifo orders; exec 3<>orders
        weft start big -- sh -c '{TICKS}; touch done; read line <orders'
        trap 'weft stop big; echo >&3' EXIT
        await 'test -e done'
        weft snapshot big -o disk/s || weft status big"""
    result, free = on_disk("16m", script)
    assert "too little space for a snapshot" in result.stderr and "big: recording" in result.stdout
    assert free == 16 * MIB


def test_a_deleted_program_is_not_copied_to_a_disk_with_no_room_for_it():
    require("perf")
    script = f"""
        cp {program("puppet")} large; head -c 6M /dev/zero >>large; exec 3<large; rm large
        echo 't 100000000' | weft record -o disk/t --no-tracepoints --sample 997 -- /proc/self/fd/3"""
    result, free = on_disk("4m", script)
    assert (
        "no space for a copy of" in result.stderr and free >= MIB and info("--strict", "kept/t")["events"] > 0
    )


def test_an_instruction_trace_stops_too():
    Path("numbers").write_text("".join(f"{number * 7919 % 100003}\n" for number in range(100_000)))
    result, free = on_disk(
        "2m", "weft itrace libc:__libc_start_main -o disk/t -- sort -n --parallel=1 numbers"
    )
    assert result.stdout == run("sort", "-n", "numbers").stdout and "the disk is nearly full" in result.stderr
    assert free >= MIB // 4 and check_stopped("kept/t")["instructions"] > 100_000
