"""The kernel's function graph as spans: recorded by weft and by trace-cmd, in the guest."""

import json
import re
from collections import Counter

import pytest
from harness import events, in_guest, run, weft

pytestmark = pytest.mark.guest

SCRIPT = r"""
here=$PWD
cd /dev/shm
(while :; do kernel_workload mark 1; sleep 0.3; done) &
bystander=$!
weft record -o own --function-graph '__x64_sys_lsee?' --function-graph hrtimer_nanosleep -e sched_switch -- \
  sh -c 'kernel_workload mark 20; sleep 0.1'
kill $bystander
trace-cmd record -o peer.dat -p function_graph -g __x64_sys_lseek -F kernel_workload mark 20 >/dev/null 2>&1
cp -r own peer.dat "$here"
cd "$here"
weft record -o none --function-graph vfs_raed -- true 2>misspelt || true

weft record -o /dev/shm/killed --function-graph vfs_read -- sh -c 'kill -KILL $PPID' || true
for _ in $(seq 600); do grep -qs function_graph /sys/kernel/tracing/instances/*/current_tracer || break; sleep 0.1; done
cat /sys/kernel/tracing/instances/*/current_tracer >tracers
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph")
    in_guest(SCRIPT, path)
    return path


def kinds(trace, *options):
    return {
        kind["name"]: kind for kind in json.loads(weft("explain", "--json", *options, trace).stdout)["kinds"]
    }


def calls_by_trace_cmd(path):
    """For each outermost call, the functions that it entered, with their depths."""
    calls = []
    for indent, name in re.findall(
        r"funcgraph_entry:.*\|  ( *)([\w.]+)\(", run("trace-cmd", "report", path).stdout
    ):
        if not indent:
            calls.append([])
        calls[-1].append((len(indent) // 2, name))
    return calls


def usual(calls):
    """An interrupt adds its own functions to a call."""
    return Counter(tuple(call) for call in calls if call[0][1] == "__x64_sys_lseek").most_common(1)[0][0]


def test_the_calls_are_those_that_trace_cmd_records(folder):
    entries = events("-e", "funcgraph_entry", folder / "own")
    text = weft("report", "-e", "funcgraph_entry", folder / "own").stdout
    calls, root_depth = [], None
    for name, depth in re.findall(r"--> ([\w.]+) \((\d+)\)", text):
        if name in ("__x64_sys_lseek", "hrtimer_nanosleep"):
            calls.append([])
            root_depth = int(depth)
        calls[-1].append((int(depth) - root_depth, name))
    assert sum(map(len, calls)) == len(entries)
    assert all(depth > 0 for call in calls for depth, _ in call[1:])
    expected = calls_by_trace_cmd(folder / "peer.dat")
    assert usual(calls) == usual(expected)
    assert len(usual(calls)) > 1
    roots = Counter(call[0][1] for call in expected)
    assert kinds(folder / "own")["kernel:__x64_sys_lseek"]["count"] == roots["__x64_sys_lseek"] >= 20


def test_trace_cmds_file_has_a_span_for_each_call(folder):
    expected = Counter(
        f"kernel:{name}" for call in calls_by_trace_cmd(folder / "peer.dat") for _, name in call
    )
    assert {name: kind["count"] for name, kind in kinds(folder / "peer.dat").items()} == expected


def test_a_sleep_is_a_span_in_which_the_thread_was_blocked(folder):
    explained = json.loads(weft("explain", "--json", "--span", "hrtimer_nanosleep", folder / "own").stdout)
    (span,) = explained["spans"]
    assert (span["name"], span["comm"]) == ("kernel:hrtimer_nanosleep", "sleep")
    assert span["duration_ns"] >= 100_000_000
    assert kinds(folder / "own")["kernel:schedule"]["max_ns"] <= span["duration_ns"]
    assert "blocked" in {part["state"] for part in span["parts"]}


def test_a_misspelt_function_is_refused(folder):
    assert "vfs_read" in (folder / "misspelt").read_text()


def test_a_killed_recorder_leaves_no_hooks(folder):
    assert "function_graph" not in (folder / "tracers").read_text()
