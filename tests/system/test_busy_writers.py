"""A recorder that has fallen behind drains its busy writers side by side."""

import os
import signal
from pathlib import Path

import pytest
from harness import WEFT, info, program, run, weft
from tracepoint_support import started

COUNT, THREADS = 300_000, 4
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")


def record_backlog(*options):
    with started(WEFT, "record", *options, "--", program("backlog"), COUNT) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    return [path for path in Path("weft.trace").glob("user_busy*") if path.stat().st_size]


def sequences_by_thread():
    """In the order that they are read, which is by time."""
    threads = {}
    for line in weft("report", "-e", "test:*", "--format", "csv", "--fields", "sequence").stdout.split()[1:]:
        *_, tid, _, sequence = line.split(",")
        threads.setdefault(tid, []).append(int(sequence))
    return list(threads.values())


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--overwrite", "--buffer", "64M"],
        ["-u", "test:[bpt]*", "-u", "test:rare", "--filter", "sequence > 0"],
    ],
    ids=["streaming", "overwrite", "filtered"],
)
def test_every_event_arrives_whole_and_in_order(options):
    # On a busy machine the threads may take turns, and one thread then drains them all.
    assert any(len(record_backlog(*options)) >= 2 for _ in range(20))
    assert sequences_by_thread() == [list(range(COUNT))] * THREADS
    is_right = f"first = substr('{LETTERS}', 1 + sequence % 37) and second = first and low = sequence % 256"
    wrong = weft(
        "query", "--format", "csv", f'select count(*) from "test:texts" where ({is_right}) is not true'
    )
    assert wrong.stdout.split()[1] == "0"
    if not options:
        run("babeltrace2", "-o", "dummy", "weft.trace")
        weft("record", "--", "true")


@pytest.mark.parametrize("size", ["2M", "8M"])
def test_the_flight_recorder_keeps_the_newest_events_and_the_end_of_each_thread(size):
    record_backlog("--overwrite", "--buffer", size)
    summary, threads = info(), sequences_by_thread()
    assert summary["events"] + summary["overwritten"] == COUNT * THREADS + 1
    assert len(threads) == THREADS and all(kept == list(range(kept[0], COUNT)) for kept in threads)
    until_ns = Path("weft.trace/weft/overwritten").read_text().split()[2]
    unbroken = weft("query", "--format", "csv", f"select count(*) from events where time_ns > {until_ns}")
    assert int(unbroken.stdout.split()[1]) > summary["events"] / 2


def test_the_size_limit_holds():
    record_backlog("--max-size", "4M")
    assert sum(path.stat().st_size for path in Path("weft.trace").glob("user_*")) <= 4 << 20
    summary = info()
    assert summary["events"] + summary["overwritten"] == COUNT * THREADS + 1
