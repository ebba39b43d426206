"""What the page of `weft view` holds, which must agree with `weft explain`."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from explain_support import Timeline, explain
from harness import WEFT, info, program, run, weft
from picture_support import MS, page_data, record, write_many_short_waits, write_schedule
from stack_support import require_kernel_events

STATES = ["running", "runnable", "blocked", "unknown"]


def check_spans(data, explained):
    for case, span in zip(data["cases"], explained["spans"], strict=True):
        assert (case["name"], case["ns"]) == (span["name"], span["duration_ns"])
        assert (case["tid"], case["comm"]) == (span["tid"], span["comm"])
        assert (case["is_unfinished"], case["is_tail_call"]) == ("unfinished" in span, "tail_call" in span)
        assert bool(case["crossing"]) == ("begin_tid" in span)
        parts = [(part["cause"], part["ns"]) for part in span["parts"]]
        assert [(part["cause"], part["ns"]) for part in case["parts"][:10]] == parts[:10]
        causes = Counter()
        for cause, ns in parts:
            causes[cause] += ns
        assert [(cause["cause"], cause["ns"]) for cause in case["causes"]] == causes.most_common()
    counts = {kind["name"]: sum(bucket[2] for bucket in kind["buckets"]) for kind in data["kinds"]}
    assert counts == {kind["name"]: kind["count"] for kind in explained["kinds"]}


def check_wakeups(cases, explained, texts):
    listed = [(each, thread) for thread in explained["threads"] for each in thread["worst_wakeups"]]
    listed.sort(key=lambda pair: (-pair[0]["ns"], pair[0]["woken_ns"]))
    for case, (wakeup, thread) in zip(cases, listed[:20], strict=True):
        assert (case["tid"], case["ns"]) == (abs(thread["tid"]), wakeup["ns"])
        assert case["detail"] == f"{thread['comm']} woken on CPU {wakeup['cpu']}"
        assert [(cause["cause"], cause["ns"]) for cause in case["causes"]] == [("runnable", case["ns"])]
        own, *others = case["timeline"]["lanes"]
        bar = [case["begin"], case["begin"] + case["ns"], STATES.index("runnable")]
        assert own["tid"] == case["tid"] and bar in [stretch[:3] for stretch in own["stretches"]]
        # If it waited for one CPU, whoever is drawn on that for most of the wait is the one that is named.
        cpus = {re.search(r"CPU \d+", line)[0] for line in lines_of(case)}
        for lane in others:
            for begin, end, _, text, *_ in lane["stretches"]:
                overlap = min(end, bar[1]) - max(begin, bar[0])
                if (
                    cpus == {texts[text].removeprefix("on ")}
                    and 2 * overlap > case["ns"]
                    and lane["is_recorded"]
                ):
                    assert lane["is_involved"] and str(lane["tid"]) in lines_of(case)[0]


def check_agreement(*arguments):
    """Returns the page's data."""
    explained, data = explain("--top", 20, *arguments), page_data(*arguments)
    assert data["events"] == explained["events"]
    assert {note.replace("\n", " ") for note in explained["notes"]} <= set(data["notes"])
    assert [(row["tid"], row["comm"], row["ns"], row["wakeups"]) for row in data["threads"]] == [
        (abs(thread["tid"]), thread["comm"], [thread[f"{state}_ns"] for state in STATES], thread["wakeups"])
        for thread in explained["threads"][:500]
    ]
    if explained["kinds"]:
        check_spans(data, explained)
    check_wakeups(data["wakeups" if explained["kinds"] else "cases"], explained, data["texts"])

    # A thread whose waits the text does not know has none in a timeline.
    unknown = {row["tid"] for row in data["threads"] if row["ns"][1:3] == [0, 0]}
    for lane in (lane for case in data["cases"] + data["wakeups"] for lane in case["timeline"]["lanes"]):
        drawn = {(STATES[state], data["texts"][text]) for _, _, state, text, *_ in lane["stretches"]}
        waits = {text for state, text in drawn if state in {"runnable", "blocked"}}
        assert lane["tid"] not in unknown or waits <= {"not started yet"}

    names = {abs(thread["tid"]): thread["comm"] for thread in explained["threads"]}
    for case in data["cases"] + data["wakeups"]:
        for thread in [case, *case["timeline"]["lanes"]]:
            assert names.setdefault(thread["tid"], thread["comm"]) == thread["comm"]
        for lane in case["timeline"]["lanes"]:
            for tid, text in (stretch[5:7] for stretch in lane["stretches"] if len(stretch) > 5):
                assert (
                    names.get(tid, "") in {"", "<...>"} or f" by {names[tid]} [{tid}]" in data["texts"][text]
                )
    return data


def lines_of(case):
    return [line for part in case["parts"] for line in part["lines"]]


def test_the_page_has_what_explain_says():
    require_kernel_events()
    record(100, options=["--explain"], subject=program("shop"))
    data = check_agreement()
    assert data["events"] == info()["events"] == sum(count for _, count in data["counts"])
    assert len(data["kinds"]) == 2 and data["wakeups"]
    assert all(case["timeline"]["lanes"][0]["tid"] == case["tid"] for case in data["cases"])
    assert [profile["name"] for profile in data["profiles"]].count("Off the CPU, by thread") == 1


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
@pytest.mark.parametrize(
    "path",
    [
        "ctf1/vizlab-wget-kernel",
        "tracedat/guest-plain-v7.dat",
        "tracedat/guest-v6.dat",
        "tracedat/lisa-arm64-sched-load.dat",
    ],
)
def test_the_corpus(path):
    assert check_agreement(Path(os.environ["WEFT_CORPUS"], path))["threads"]


def test_a_new_thread_waits_behind_others_and_then_execs():
    trace = Timeline({1: "make", 2: "cc", 3: "make"})
    trace.switch(1 * MS, 0, 1)
    trace.add(2 * MS, 1, "sched:sched_wakeup_new", 3, 0)
    trace.switch(3 * MS, 1, 2)
    trace.wake(4 * MS, 2, 4)
    trace.switch(8 * MS, 2, 0)
    trace.switch(10 * MS, 0, 3)
    trace.wake(10 * MS + 1000, 3, 2)
    trace.names[3] = "ld"
    trace.wake(10 * MS + 2000, 3, 4)
    trace.switch(11 * MS, 3, 2)
    trace.switch(12 * MS, 2, 0)
    trace.write()
    first, second = check_agreement()["cases"]
    assert first["detail"] == "ld woken on CPU 0"
    assert lines_of(first) == [
        "5.0 ms waiting for CPU 0, which cc [2] had",
        "2.0 ms waiting for CPU 0, which was idle",
        "1.0 ms waiting for CPU 0, which make [1] had",
    ]
    assert [lane["comm"] for lane in first["timeline"]["lanes"] if lane["is_involved"]] == [
        "ld",
        "cc",
        "make",
    ]
    assert lines_of(second) == ["999.0 us waiting for CPU 0, which ld [3] had"]


def test_a_thread_is_not_named_after_a_later_one_with_its_id():
    trace = Timeline({1: "parent", 2: "first"})
    trace.switch(1 * MS, 0, 1)
    trace.add(1 * MS, 1, "sched:sched_wakeup_new", 2, 0)
    trace.add(1 * MS, 1, "app:work_begin", 1)
    trace.switch(2 * MS, 1, 2)
    trace.wake(5 * MS, 2, 1)
    trace.switch(5 * MS, 2, 1, state=0x20)
    trace.add(6 * MS, 1, "app:work_end")
    trace.names[2] = "second"
    trace.add(50 * MS, 1, "sched:sched_wakeup_new", 2, 0)
    trace.switch(51 * MS, 1, 2)
    trace.wake(52 * MS, 2, 1)
    trace.switch(53 * MS, 2, 1)
    trace.write()
    data = page_data()
    assert "woken by first [2]" in weft("explain").stdout
    assert [lane["comm"] for lane in data["cases"][0]["timeline"]["lanes"]] == ["parent", "first"]
    assert {"Woken by first [2]", "Woken by second [2]"} <= set(data["texts"])


@pytest.mark.parametrize("is_move_recorded", [True, False])
def test_a_thread_that_moves_waited_for_the_cpu_that_it_was_queued_on(is_move_recorded):
    events = {
        "sched:sched_wakeup": ("", "pid target_cpu"),
        "sched:sched_migrate_task": ("", "pid orig_cpu dest_cpu"),
    }
    trace = Timeline(more_events=events)
    trace.switch(1 * MS, 0, 1)
    trace.switch(1 * MS, 0, 2, cpu=1)
    trace.switch(2 * MS, 2, 0, cpu=1)
    trace.add(3 * MS, 1, "sched:sched_wakeup", 2, 0)
    if is_move_recorded:
        trace.add(8 * MS, 0, "sched:sched_migrate_task", 2, 0, 1, cpu=1)
    trace.switch(9 * MS, 0, 2, cpu=1)
    trace.write()
    (case,) = check_agreement()["cases"]
    if is_move_recorded:
        assert lines_of(case) == [
            "5.0 ms waiting for CPU 0, which thread 1 had",
            "1.0 ms waiting for CPU 1, which was idle",
        ]
    else:
        assert lines_of(case) == ["6.0 ms waiting for CPU 0, which thread 1 had"]
    assert ("does not say when it moved to CPU 1" in case["caveat"]) != is_move_recorded


def test_a_bystander_has_a_lane_if_the_trace_has_only_its_wake_up():
    trace = Timeline(more_events={"stack:switch": ("", "")})
    trace.switch(1 * MS, 0, 1)
    trace.add(2 * MS, 1, "app:work_begin", 7)
    trace.switch(3 * MS, 1, 0)
    trace.wake(8 * MS, 2, 1, cpu=1)
    trace.switch(9 * MS, 0, 1)
    trace.add(10 * MS, 1, "app:work_end")
    trace.write()
    _, waker = page_data()["cases"][0]["timeline"]["lanes"]
    assert (waker["tid"], waker["is_recorded"]) == (2, False)
    assert [STATES[stretch[2]] for stretch in waker["stretches"]] == ["unknown"]


def test_the_holder_of_the_cpu_has_a_lane_among_hundreds():
    trace = Timeline()
    trace.switch(1 * MS, 0, 1)
    trace.wake(2 * MS, 1, 2)
    for tid in range(100, 400):
        trace.switch(2 * MS + 10 * tid, 0, tid, cpu=1)
        trace.switch(2 * MS + 10 * tid + 5, tid, 0, cpu=1)
    trace.switch(3 * MS, 1, 3)
    trace.switch(9 * MS, 3, 2)
    trace.write()
    lanes = check_agreement()["cases"][0]["timeline"]["lanes"]
    assert [lane["tid"] for lane in lanes if lane["is_involved"]] == [2, 3, 1]


def test_a_span_that_never_ends_has_a_lane_though_nothing_else_happens():
    trace = Timeline()
    trace.add(1 * MS, 1, "app:work_begin", 1)
    trace.add(5 * MS, 2, "app:work_begin", 2)
    trace.write()
    cases = check_agreement()["cases"]
    assert [case["timeline"]["lanes"][0]["tid"] for case in cases] == [1, 2]


def test_the_headline_is_the_cause_that_adds_up_to_the_most():
    write_many_short_waits()
    (case,) = check_agreement()["cases"]
    assert (case["parts"][0]["cause"], case["cause"]) == ("cpu", "blocked")
    assert "27.0 ms  blocked" in weft("explain").stdout


@pytest.mark.parametrize("path", ["a.dat", "it's $HOME  `x`!*.dat", "-n", "caf\u00e9\n\x1b\udcff'\\.dat"])
def test_the_command_under_a_timeline_can_be_pasted(path):
    Path(write_schedule()).rename(path)
    write_schedule()
    # With this offset, the timeline begins at a negative time.
    arguments = [f"--offset=./{path}=-1000.0038", "--", path]
    for words in (arguments[1:], arguments):
        data = page_data(*words)
        command = f"{data['cases'][0]['timeline']['command']} {data['trace_arguments']}"
        assert command.isprintable()
        printed = run("bash", "-c", command, env={"PATH": f"{WEFT.parent}:{os.environ['PATH']}"}).stdout
        # The wake-up, and the switch that ends the wait.
        assert printed.splitlines() == weft("report", *words).stdout.splitlines()[-3:-1]


def test_a_busy_span_keeps_the_page_small_and_counts_the_rest():
    record("many", 20_000, options=[])
    data = page_data("--span", "batch")
    (lane,) = data["cases"][0]["timeline"]["lanes"]
    assert len(lane["scopes"]) + len(lane["program"]) + lane["omitted"] == 40_001
    assert "subject:batch id=0" in [data["texts"][text] for *_, text in lane["scopes"]]
    assert len(json.dumps(data)) < 30_000


def test_too_many_switches_become_shares():
    data = page_data("--top", 1, write_schedule(extra_rounds=3000))
    gamma, alpha, beta = data["cases"][0]["timeline"]["lanes"]
    assert (gamma["comm"], gamma["omitted"], gamma["slices"]) == ("gamma", 0, [])
    for lane in (alpha, beta):
        running, runnable, *rest = lane["slices"][150]
        assert (
            lane["omitted"] > 5000 and abs(running - 50) <= 2 and abs(runnable - 50) <= 2 and rest == [0, 0]
        )
