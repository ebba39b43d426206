"""The analysis, on traces whose every time is known."""

import math
import random
from pathlib import Path

import pytest
from explain_support import Timeline, explain
from harness import weft

READ, FUTEX, RESTART_SYSCALL, CLOCK_NANOSLEEP = 0, 202, 219, 230
EINTR, ERESTARTSYS, ERESTART_RESTARTBLOCK = 4, 512, 516
HARD_INTERRUPT, SOFT_INTERRUPT = 8, 16


@pytest.fixture
def timeline():
    """Thread 1 begins a span at 100 on CPU 0, while thread 2 runs on CPU 1."""
    timeline = Timeline()
    timeline.switch(10, 0, 1)
    timeline.switch(10, 0, 2, cpu=1)
    timeline.add(20, 2, "raw_syscalls:sys_exit", 0, 0, cpu=1)
    timeline.add(100, 1, "app:work_begin", 7)
    return timeline


def parts_until(timeline, end):
    timeline.add(end, 1, "app:work_end")
    timeline.write()
    return explain()["spans"][0]["parts"]


def times(parts):
    return [(part["state"], part["ns"]) for part in parts]


def test_the_parts_of_a_wait(timeline):
    timeline.add(190, 1, "raw_syscalls:sys_enter", FUTEX)
    timeline.switch(200, 1, 3)
    timeline.wake(1200, 2, 1, cpu=1)
    timeline.switch(1500, 3, 1, state=0x100)
    blocked, runnable, running = parts = parts_until(timeline, 1600)
    assert times(parts) == [("blocked", 1000), ("runnable", 300), ("running", 200)]
    assert (blocked["syscall"], blocked["waker"]["comm"]) == ("futex", "t2")
    assert times(blocked["waker"]["parts"]) == [("running", 1000)]
    assert (runnable["preempted_by"]["tid"], runnable["cpu"]) == (3, 0)
    assert running["count"] == 2


@pytest.mark.parametrize("offset", ["-1000ns", "-5s"])
def test_times_before_zero_give_the_same_parts(timeline, offset):
    timeline.add(190, 1, "raw_syscalls:sys_enter", FUTEX)
    timeline.switch(200, 1, 3)
    timeline.wake(1200, 2, 1, cpu=1)
    timeline.switch(1500, 3, 1, state=0x100)
    parts = parts_until(timeline, 1600)
    assert explain(f"--offset=weft.trace={offset}")["spans"][0]["parts"] == parts


@pytest.mark.parametrize("flags", [HARD_INTERRUPT, SOFT_INTERRUPT])
def test_an_interrupt_is_nobodys_doing(timeline, flags):
    timeline.switch(200, 1, 0)
    timeline.wake(1200, 2, 1, flags, cpu=1)
    timeline.switch(1200, 0, 1)
    blocked = parts_until(timeline, 1300)[0]
    assert blocked["interrupt"] == "interrupt"
    assert "waker" not in blocked


def wait(timeline, begin, end, call, waker, error=0):
    timeline.add(begin, 1, "raw_syscalls:sys_enter", call)
    timeline.switch(begin, 1, 0)
    timeline.wake(end, waker, 1, cpu=waker)
    timeline.switch(end, 0, 1)
    timeline.add(end + 5, 1, "raw_syscalls:sys_exit", call, -error % 2**64)


def waits(parts):
    blocked = [part for part in parts if part["state"] == "blocked"]
    return [(part["syscall"], part["ns"], part["waker"]["tid"], "by_signal" in part) for part in blocked]


@pytest.mark.parametrize("error", [EINTR, ERESTARTSYS])
def test_a_wait_that_signals_interrupt_belongs_to_whoever_ends_it(timeline, error):
    wait(timeline, 200, 1200, FUTEX, 5, error)
    wait(timeline, 1300, 2300, FUTEX, 5, error)
    wait(timeline, 2400, 2500, FUTEX, 2)
    assert waits(parts_until(timeline, 2600)) == [("futex", 2100, 2, False)]


def test_a_signal_is_no_release_though_its_thread_is_preempted_before_the_call_returns(timeline):
    tgkill = 234
    timeline.add(150, 5, "raw_syscalls:sys_enter", tgkill, cpu=5)
    timeline.add(200, 1, "raw_syscalls:sys_enter", FUTEX)
    timeline.switch(200, 1, 0)
    timeline.wake(1200, 5, 1, cpu=5)
    timeline.switch(1200, 0, 1)
    timeline.switch(1210, 1, 3, state=0)
    timeline.switch(1220, 3, 1)
    timeline.add(1230, 1, "raw_syscalls:sys_exit", FUTEX, -ERESTARTSYS % 2**64)
    wait(timeline, 1300, 1400, FUTEX, 2)
    assert waits(parts_until(timeline, 1500)) == [("futex", 1100, 2, False)]


def test_the_wakers_one_wait_is_counted_once_however_often_the_waiter_is_interrupted(timeline):
    timeline.switch(150, 2, 0, cpu=2)
    wait(timeline, 200, 1200, FUTEX, 5, EINTR)
    timeline.wake(2400, 0, 2, HARD_INTERRUPT, cpu=2)
    timeline.switch(2400, 0, 2, cpu=2)
    wait(timeline, 1300, 2500, FUTEX, 2)
    blocked = parts_until(timeline, 2600)[0]
    asleep = blocked["waker"]["parts"][0]
    assert (blocked["count"], asleep["state"], asleep["ns"], asleep["count"]) == (2, "blocked", 2100, 1)


@pytest.mark.parametrize(("call", "later"), [(READ, 0), (FUTEX, 2_000_000)])
def test_a_wait_that_a_signal_ends_for_good_is_its_senders(timeline, call, later):
    wait(timeline, 200, 1_000_200, FUTEX, 5, EINTR)
    wait(timeline, 1_000_300 + later, 1_000_400 + later, call, 2)
    assert waits(parts_until(timeline, 1_000_500 + later))[0] == ("futex", 1_000_000, 5, True)
    assert "ended by a signal from t5 [5]" in weft("explain").stdout


def test_a_sleep_that_is_resumed_is_still_a_sleep(timeline):
    wait(timeline, 200, 1200, CLOCK_NANOSLEEP, 5, ERESTART_RESTARTBLOCK)
    wait(timeline, 1300, 2300, RESTART_SYSCALL, 5, ERESTART_RESTARTBLOCK)
    wait(timeline, 2400, 2500, RESTART_SYSCALL, 2)
    assert waits(parts_until(timeline, 2600)) == [("clock_nanosleep", 2100, 2, False)]


@pytest.mark.parametrize("state", [0, 0x100, 0x400, 0x1000])
def test_preemption_is_divided_among_those_who_had_the_cpu(timeline, state):
    timeline.switch(200, 1, 3, state)
    timeline.switch(900, 3, 4)
    timeline.switch(1200, 4, 1)
    rivals = [(part["preempted_by"]["tid"], part["ns"]) for part in parts_until(timeline, 1300)[:2]]
    assert rivals == [(3, 700), (4, 300)]


def test_a_rival_is_not_blamed_alone_where_switches_went_unseen(timeline):
    timeline.switch(200, 1, 3, 0)
    timeline.switch(1200, 4, 1)
    assert parts_until(timeline, 1300)[0]["preempted_by"]["among_others"]


def test_a_wake_up_can_come_before_the_switch(timeline):
    timeline.wake(195, 2, 1, cpu=1)
    timeline.switch(200, 1, 0)
    timeline.switch(1200, 0, 1)
    assert times(parts_until(timeline, 1300)) == [("runnable", 1000), ("running", 200)]


def test_a_switch_that_was_recorded_twice_counts_once(timeline):
    for time in (200, 201):
        timeline.switch(time, 1, 0)
    for time in (1200, 1201):
        timeline.switch(time, 0, 1)
    assert times(parts_until(timeline, 1300)) == [("blocked", 1000), ("running", 200)]


def test_a_loss_is_unknown_and_parts_the_wait_from_its_waker(timeline):
    timeline.switch(200, 1, 0)
    timeline.lose(600, 1600, cpu=1)
    timeline.wake(1900, 2, 1, cpu=1)
    timeline.switch(1900, 0, 1)
    parts = parts_until(timeline, 2000)
    assert times(parts) == [("unknown", 1000), ("blocked", 400), ("blocked", 300), ("running", 200)]
    assert ["waker" in part for part in parts] == [False, False, True, False]
    assert "5 events lost" in weft("explain").stdout


@pytest.mark.parametrize(
    ("cpu", "expected"), [(0, [("unknown", 600), ("running", 400)]), (1, [("running", 1000)])]
)
def test_a_loss_touches_a_running_thread_only_on_its_own_cpu(timeline, cpu, expected):
    timeline.lose(300, 900, cpu=cpu)
    assert times(parts_until(timeline, 1100)) == expected


def test_a_thread_that_may_have_ended_or_begun_among_lost_events_gets_no_time_for_it(timeline):
    timeline.lose(300, 900, cpu=1)
    timeline.wake(1000, 1, 9)
    timeline.switch(1100, 0, 9, cpu=2)
    timeline.add(1150, 9, "raw_syscalls:sys_exit", 0, 0, cpu=2)
    timeline.add(1200, 1, "app:work_end")
    timeline.events["stack:switch"] = ("", "")
    timeline.write()
    threads = {thread["tid"]: thread for thread in explain()["threads"]}
    assert (threads[1]["running_ns"], threads[1]["unknown_ns"]) == (1190, 0)
    assert (threads[2]["running_ns"], threads[2]["unknown_ns"]) == (290, 900)
    assert (threads[9]["blocked_ns"], threads[9]["unknown_ns"]) == (100, 0)


def test_events_lost_before_a_thread_existed_are_none_of_its_time(timeline):
    timeline.lose(300, 900, cpu=1)
    timeline.add(1000, 1, "sched:sched_wakeup_new", 9, 0)
    timeline.switch(1100, 0, 9, cpu=2)
    timeline.add(1200, 1, "app:work_end")
    timeline.write()
    (born,) = (thread for thread in explain()["threads"] if thread["tid"] == 9)
    assert (born["runnable_ns"], born["blocked_ns"], born["unknown_ns"]) == (100, 0, 0)


@pytest.mark.parametrize(("until", "has_note"), [(50, False), (150, True)])
def test_overwritten_events_are_noted_where_they_matter(timeline, until, has_note):
    timeline.add(1100, 1, "app:work_end")
    timeline.write(environment="weft_layout = 1;")
    Path("weft.trace/events").rename("weft.trace/user_cpu0")
    Path("weft.trace/weft").mkdir()
    Path("weft.trace/weft/overwritten").write_text(f"explain-kernel 9 {until}\n")
    assert any("--snapshot-on" in note for note in explain()["notes"]) == has_note


def converted_parts(timeline, name, *selection):
    """Of a span of 2000, whose thread is blocked for the 1000 in its middle."""
    timeline.switch(600, 1, 0)
    timeline.wake(1600, 2, 1, cpu=1)
    timeline.switch(1600, 0, 1)
    timeline.add(2100, 1, "app:work_end")
    timeline.write()
    weft("convert", "-o", name, *selection)
    result = explain(name)
    return sorted(times(result["spans"][0]["parts"])), any(
        "was converted" in note for note in result["notes"]
    )


@pytest.mark.parametrize("name", ["out.ctf", "out.dat"])
@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ([], [("blocked", 1000), ("running", 1000)]),
        (["--end", "0.000001700"], [("blocked", 1000), ("running", 600), ("unknown", 400)]),
        (["--end", "0.000000500"], [("running", 400), ("unknown", 1600)]),
        (["--begin", "0.000000500"], [("blocked", 1000), ("running", 600), ("unknown", 400)]),
        (["--cpu", 0], [("unknown", 2000)]),
        (["-e", "app:*", "-e", "sched_switch", "--filter", "prev_pid == 1"], [("unknown", 2000)]),
        (["-e", "app:*", "-e", "sched_waking"], [("unknown", 2000)]),
    ],
)
def test_what_a_conversion_left_out_is_unknown(timeline, name, selection, expected):
    parts, has_note = converted_parts(timeline, name, *selection)
    assert parts == expected
    assert has_note == (selection != [] and "sched_waking" not in selection)


def test_lost_switches_are_still_unknown_once_converted(timeline):
    timeline.lose(200, 500)
    assert converted_parts(timeline, "out.ctf")[0] == [("blocked", 1000), ("running", 700), ("unknown", 300)]


def test_a_wait_whose_end_was_not_recorded_is_unknown(timeline):
    timeline.switch(200, 1, 0)
    timeline.add(1200, 1, "raw_syscalls:sys_exit", 0, 0)
    assert times(parts_until(timeline, 1300)) == [("unknown", 1000), ("running", 200)]


@pytest.mark.parametrize("gap", ["loss", "pause"])
def test_no_span_is_paired_across_missing_tracepoints(timeline, gap):
    timeline.lose(300, 900, tid=1) if gap == "loss" else timeline.add(900, 0, "weft:resume", 600)
    timeline.add(1000, 1, "app:work_end")
    timeline.write()
    result = explain()
    (span,) = result["spans"]
    assert (span["unfinished"], times(span["parts"]), result["unpaired"]) == (True, [("running", 200)], 2)


def test_a_long_queue_for_a_lock_leads_to_its_holder(timeline):
    waiters = list(range(30, 2, -1))
    for cpu, tid in enumerate(waiters, 2):
        timeline.switch(10, 0, tid, cpu=cpu)
        timeline.add(20, tid, "raw_syscalls:sys_enter", FUTEX, cpu=cpu)
        timeline.switch(30, tid, 0, cpu=cpu)
    timeline.add(190, 1, "raw_syscalls:sys_enter", FUTEX)
    timeline.switch(200, 1, 0)
    cpus = {2: 1, 1: 0} | {tid: cpu for cpu, tid in enumerate(waiters, 2)}
    for turn, (waker, woken) in enumerate(zip([2, *waiters], [*waiters, 1], strict=True)):
        timeline.wake(100_000 + 10 * turn, waker, woken, cpu=cpus[waker])
        timeline.switch(100_005 + 10 * turn, 0, woken, cpu=cpus[woken])
        timeline.add(100_006 + 10 * turn, woken, "raw_syscalls:sys_exit", FUTEX, 0, cpu=cpus[woken])
    parts_until(timeline, 101_000)
    text = weft("explain").stdout
    assert "queued behind t3 [3] and 27 more waiters" in text
    assert "woken by t2 [2], which ran for 99.8 us" in text


def test_the_time_before_a_thread_exists_is_its_creators(timeline):
    timeline.add(110, 2, "app:job_begin", 5, cpu=1)
    timeline.add(1110, 2, "sched:sched_wakeup_new", 9, 0, cpu=1)
    timeline.switch(1120, 2, 9, cpu=1)
    timeline.add(1200, 9, "app:job_end", 5, cpu=1)
    timeline.write()
    part = explain("--span", "job")["spans"][0]["parts"][0]
    assert (part["cause"], part["ns"], part["waker"]["tid"]) == ("unborn", 1000, 2)


def write_spans(durations):
    timeline, time = Timeline(), 0
    for number, duration in enumerate(durations):
        timeline.add(time, 1, "app:work_begin", number)
        timeline.add(time, 1, "app:step_begin", number)
        timeline.add(time + duration // 2, 1, "app:step_end")
        timeline.add(time := time + duration, 1, "app:work_end")
    timeline.write()


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0), (400, 0), (10_500, 0.004)])
def test_statistics(count, tolerance):
    choose = random.Random(count)
    durations = [int(choose.lognormvariate(9, 3)) for _ in range(count)]
    write_spans(durations)
    result = explain("--span", "work")
    (kind,) = result["kinds"]
    durations.sort()
    assert (kind["count"], kind["max_ns"]) == (count, durations[-1])
    for key, percent in [("median_ns", 50), ("p99_ns", 99)]:
        assert kind[key] == pytest.approx(durations[math.ceil(count * percent / 100) - 1], rel=tolerance)
    assert sum(bucket["count"] for bucket in kind["histogram"]) == count
    for bucket in kind["histogram"]:
        assert bucket["count"] == sum(bucket["from_ns"] <= each < bucket["to_ns"] for each in durations)
    assert [span["duration_ns"] for span in result["spans"]] == durations[::-1][:10]


def test_choosing_spans():
    write_spans([100, 500, 300, 900])

    def chosen(*options):
        return [(span["name"], span["fields"]["id"]) for span in explain(*options)["spans"]]

    assert chosen("--top", 3) == [("app:work", 3), ("app:work", 1), ("app:step", 3)]
    assert chosen("--span", "app:st*", "--filter", "id < 3", "--top", 2) == [("app:step", 1), ("app:step", 2)]
    assert chosen("--span", "work", "--end", "700ns") == [("app:work", 1), ("app:work", 0), ("app:work", 2)]
    assert "did you mean app:work" in weft("explain", "--span", "app:wrok", status=1).stderr
    assert "'colour'" in weft("explain", "--filter", "colour == 1", status=1).stderr
    assert "no span matches" in weft("explain", "--filter", "id == 9").stderr
    weft("explain", "--top", "0", status=2)


def test_names_stay_text():
    timeline = Timeline({2: "\x1b[2J\n"})
    timeline.add(100, 1, "app:work_begin", 7)
    timeline.switch(200, 1, 0)
    timeline.switch(210, 0, 2, cpu=1)
    timeline.wake(1200, 2, 1, cpu=1)
    timeline.switch(1200, 0, 1)
    assert parts_until(timeline, 1300)[0]["waker"]["comm"] == "\x1b[2J\n"
    text = weft("explain", "--threads", "--stacks").stdout
    assert "\x1b" not in text
    assert text.count("[2J\\n") == 2


def test_a_thread_that_vanishes_from_its_cpu_is_not_left_running():
    """So does one that calls exec, as it takes the id of the first, which has ended."""
    timeline = Timeline(more_events={"cpu:switch": ("", "is_out is_preempted has_ended")})
    timeline.add(100, 1, "cpu:switch", 0, 0, 0)
    timeline.add(200, 1, "cpu:switch", 1, 0, 1)
    timeline.add(300, 2, "cpu:switch", 0, 0, 0)
    timeline.add(700, 1, "cpu:switch", 0, 0, 0)
    timeline.add(900, 1, "cpu:switch", 1, 0, 1)
    timeline.write()
    threads = {thread["tid"]: thread for thread in explain()["threads"]}
    assert (threads[1]["running_ns"], threads[1]["blocked_ns"]) == (300, 0)
    assert (threads[2]["running_ns"], threads[2]["unknown_ns"]) == (0, 600)


@pytest.mark.parametrize("event", ["sched:sched_waking", "sched:sched_wakeup"])
def test_a_thread_that_is_woken_twice_has_run_unseen(event):
    timeline = Timeline(more_events={"sched:sched_wakeup": ("", "pid common_flags")})
    timeline.switch(1000, 1, 0)
    for time in (2000, 2010, 200_002_000):
        timeline.add(time, 2, event, 1, 0, cpu=1)
    timeline.switch(200_002_300, 0, 1)
    timeline.write()
    (thread,) = (thread for thread in explain()["threads"] if thread["tid"] == 1)
    assert (thread["blocked_ns"], thread["unknown_ns"], thread["runnable_ns"]) == (1000, 200_000_000, 300)
    assert [wakeup["ns"] for wakeup in thread["worst_wakeups"]] == [300]


def test_a_thread_that_wakes_another_is_not_waiting_for_a_cpu():
    timeline = Timeline()
    timeline.switch(1000, 1, 0)
    timeline.wake(2000, 0, 1, HARD_INTERRUPT)
    timeline.wake(9000, 1, 2, cpu=1)
    timeline.switch(9500, 1, 0, cpu=1)
    timeline.write()
    (thread,) = (thread for thread in explain()["threads"] if thread["tid"] == 1)
    assert (thread["unknown_ns"], thread["running_ns"], thread["wakeups"]) == (7000, 500, 0)


def test_a_thread_has_its_last_name_throughout(timeline):
    timeline.switch(200, 1, 0)
    timeline.wake(1200, 2, 1, cpu=1)
    timeline.switch(1200, 0, 1)
    timeline.add(1300, 1, "app:work_end")
    timeline.names = {1: "new one", 2: "new two"}
    for tid in (1, 2):
        timeline.add(1400, tid, "app:step_end", cpu=tid - 1)
    timeline.write()
    result = explain()
    (span,) = result["spans"]
    assert (span["comm"], span["parts"][0]["waker"]["comm"]) == ("new one", "new two")
    assert {thread["comm"] for thread in result["threads"]} == {"new one", "new two"}


@pytest.mark.parametrize("seed", range(3))
def test_nonsense_still_adds_up(seed):
    choose, timeline = random.Random(seed), Timeline()
    for time in range(10, 8000, 10):
        tid, other, cpu = choose.randrange(5), choose.randrange(5), choose.randrange(3)
        name, values = choose.choice(
            [
                *[("sched:sched_switch", [tid, other, choose.choice([0, 1, 2, 0x10, 0x100])])] * 4,
                *[("sched:sched_waking", [other, choose.choice([0, 0, 8, 16])])] * 3,
                ("sched:sched_wakeup_new", [other, 0]),
                ("raw_syscalls:sys_enter", [choose.getrandbits(64)]),
                *[(f"app:{kind}", [other]) for kind in ("work_begin", "job_begin", "job_end")],
                ("app:work_end", []),
            ]
        )
        timeline.add(time, tid, name, *values, cpu=cpu)
    timeline.lose(5000, 5500)
    timeline.write()
    assert len(explain("--top", 30)["spans"]) == 30
    weft("explain", "--top", 30, "--stacks", "--threads")
