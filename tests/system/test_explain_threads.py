"""Threads' times and wake-up latencies in other tracers' files, against perf sched and those tracers' own reports."""

import os
import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest
from explain_support import explain
from harness import in_guest, require_tool, run, weft

SCRIPT = r"""
here=$PWD
cd /dev/shm
cat >work <<'END'
for name in one two three; do
  sh -c 'echo -n worker >/proc/self/comm; echo $$ >>tids; i=0; while [ $i -lt 3000 ]; do
    i=$((i + 1)); [ $((i % 500)) != 0 ] || sleep 0.01; done' &
done
wait
END
trace-cmd record -o trace.dat -e sched_switch -e sched_waking -e sched_wakeup_new \
  perf sched record -N -B -m 8M -- sh work >/dev/null 2>&1
perf sched timehist --no-call-graph >timehist 2>/dev/null
perf data convert --to-ctf perf.ctf >/dev/null 2>&1
cp -r trace.dat perf.ctf timehist tids "$here"
"""


def threads(*arguments):
    return {thread["tid"]: thread for thread in explain(*arguments)["threads"]}


def check_against_report(trace, report):
    """`report` has lines of a time in seconds, an event's name and its fields as NAME=VALUE or NAME = VALUE."""
    arrived, woken, asleep = {}, {}, set()
    running, worst = defaultdict(int), defaultdict(int)
    for seconds, name, rest in re.findall(
        r"(\d+\.\d{9})\W.*?\bsched_(switch|waking|wakeup|wakeup_new):(.*)", report
    ):
        time = int(Decimal(seconds) * 10**9)
        fields = {key.replace("tid", "pid"): value for key, value in re.findall(r"(\w+) ?= ?(-?\w+)", rest)}
        if name != "switch":
            tid = int(fields["pid"])
            if tid not in arrived or tid in asleep:
                woken.setdefault(tid, time)
            continue
        leaving, arriving = int(fields["prev_pid"]), int(fields["next_pid"])
        running[leaving] += time - arrived.get(leaving, time)
        if int(fields["prev_state"], 0) & 0xFF:
            asleep.add(leaving)
        worst[arriving] = max(worst[arriving], time - woken.pop(arriving, time))
        arrived[arriving] = time
        asleep.discard(arriving)

    # The last turn of a thread that is still running has no end in the report.
    found = {
        tid: thread for tid, thread in threads(trace).items() if tid in asleep and not thread["unknown_ns"]
    }
    assert len(found) >= 3
    assert {tid: thread["running_ns"] for tid, thread in found.items()} == {
        tid: running[tid] for tid in found
    }
    for tid, thread in found.items():
        # A wake-up that overtakes its switch counts in weft alone.
        assert max((each["ns"] for each in thread["worst_wakeups"]), default=0) >= worst[tid]
    exact = [thread["worst_wakeups"][0]["ns"] == worst[tid] for tid, thread in found.items() if worst[tid]]
    assert any(exact) or "sched_wak" not in report


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
@pytest.mark.parametrize(
    "path",
    [
        "ctf1/vizlab-simple-kernel",
        "ctf1/vizlab-wget-kernel",
        "ctf1/tc-flipping-endianness",
        "tracedat/lisa-arm64-sched-load.dat",
        "tracedat/guest-instances.dat",
    ],
)
def test_the_corpus(path):
    trace = Path(os.environ["WEFT_CORPUS"], path)
    command = (
        ["trace-cmd", "report", "-R", "-t"] if path.endswith(".dat") else ["babeltrace2", "--clock-seconds"]
    )
    require_tool(command[0])
    check_against_report(trace, run(*command, trace).stdout)
    assert "worst latency" in weft("explain", trace).stdout


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
@pytest.mark.parametrize("name", ["guest-v6.dat", "guest-plain-v7.dat"])
def test_a_trace_of_one_task_does_not_say_how_long_the_others_waited(name):
    own, *others = explain(Path(os.environ["WEFT_CORPUS"], "tracedat", name))["threads"]
    assert (own["comm"], own["unknown_ns"]) == ("sh", 0) and own["wakeups"] > 10
    assert len(others) > 3
    assert {(each["runnable_ns"], each["blocked_ns"], each["wakeups"]) for each in others} == {(0, 0, 0)}


@pytest.mark.guest
def test_against_perf_sched(tmp_path):
    in_guest(SCRIPT, tmp_path)
    # A line for each turn on a CPU: the time since the last, the wait after a wake-up, and its length, in ms.
    turns, last_seconds = defaultdict(list), {}
    for seconds, tid, *columns in re.findall(
        r"^ *([\d.]+) .*\[(\d+)(?:/\d+)?\] +([\d.]+) +([\d.]+) +([\d.]+) *$",
        Path("timehist").read_text(),
        re.M,
    ):
        turns[int(tid)].append([float(column) * 1e6 for column in columns])
        last_seconds[int(tid)] = Decimal(seconds) + Decimal("0.000001")
    of_perf, of_trace_cmd = threads("perf.ctf"), threads("trace.dat")
    for tid in map(int, Path("tids").read_text().split()):
        waits, delays, runs = zip(*turns[tid], strict=True)
        assert of_perf[tid]["switches"] == of_trace_cmd[tid]["switches"]
        # perf does not know whose a last turn is, if the thread has been reaped by its end.
        thread, rounding_ns = threads("--end", last_seconds[tid], "perf.ctf")[tid], 1000 * len(runs)
        assert thread["switches"] == len(runs)
        assert thread["running_ns"] == pytest.approx(sum(runs), abs=rounding_ns)
        assert thread["runnable_ns"] + thread["blocked_ns"] == pytest.approx(
            sum(waits) + delays[0], abs=rounding_ns
        )
        # perf shows no delay for a thread that was woken on its way to sleep, whose whole wait is one.
        worst_ns = thread["worst_wakeups"][0]["ns"]
        candidates = [max(delays), *(wait for wait, delay in zip(waits, delays, strict=True) if delay == 0)]
        assert worst_ns > max(delays) - 1000 and any(abs(worst_ns - ns) <= 1000 for ns in candidates)
    check_against_report("trace.dat", run("trace-cmd", "report", "-R", "-t", "trace.dat").stdout)
