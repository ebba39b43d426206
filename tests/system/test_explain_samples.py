"""Samples and goroutines, on traces whose every time is known."""

from pathlib import Path

import pytest
from explain_support import Timeline, explain
from harness import weft

MS = 1_000_000
EVENTS = {
    "cpu:sample": ("", "period_ns"),
    "go:running": ("", "goroutine duration_ns ended_ns thread_id"),
    "go:runnable": ("", "goroutine duration_ns ended_ns thread_id"),
    "go:waiting": ("", "goroutine duration_ns ended_ns"),
    "go:wake": ("", "goroutine waker"),
    "probe:main.work_begin": ("weft:span-begin", "call_frame goroutine"),
    "probe:main.work_end": ("weft:span-end", "call_frame goroutine"),
}


def write_with_probes(timeline):
    timeline.write()
    # A probe has these in its context.
    metadata = Path("weft.trace/metadata")
    members = b" := struct { u64 call_frame;"
    metadata.write_bytes(metadata.read_bytes().replace(b"fields" + members, b"context" + members))


def write_with_frames(timeline, frames):
    """An event's first field, `stack`, becomes a stack of one frame. `frames` has their modules and names."""
    timeline.write(environment="weft_layout = 1;")
    metadata = Path("weft.trace/metadata")
    context = b"context := struct { u64 callstack_user[1]; }; fields := struct {"
    metadata.write_bytes(metadata.read_bytes().replace(b"fields := struct { u64 stack;", context))
    Path("weft.trace/events").rename("weft.trace/kernel_cpu0")
    Path("weft.trace/weft").mkdir()
    Path("weft.trace/weft/complete").touch()
    Path("weft.trace/weft/frames").write_text(
        "".join(f"{at:x}\t1\t{name}\t\n" for at, name in frames.items())
    )


@pytest.fixture
def timeline():
    timeline = Timeline(more_events=EVENTS)
    timeline.switch(MS, 0, 1)
    return timeline


@pytest.mark.parametrize(("sample_count", "sampled_ns"), [(7, 20 * MS), (6, 20 * MS), (5, 15 * MS)])
def test_samples_stand_for_a_whole_run_unless_a_period_is_missing(timeline, sample_count, sampled_ns):
    timeline.add(10 * MS, 1, "app:work_begin", 7)
    for index in range(sample_count):
        timeline.add((11 + 3 * index) * MS, 1, "cpu:sample", 3 * MS)
    timeline.add(30 * MS, 1, "app:work_end")
    timeline.write()
    (part,) = explain()["spans"][0]["parts"]
    assert [function["ns"] for function in part["functions"]] == [pytest.approx(sampled_ns, abs=1)]


@pytest.mark.parametrize("sample_count", [1, 2])
def test_a_part_says_if_it_rests_on_one_sample(timeline, sample_count):
    timeline.add(10 * MS, 1, "app:work_begin", 7)
    for index in range(sample_count):
        timeline.add((11 + 3 * index) * MS, 1, "cpu:sample", 3 * MS)
    timeline.add(15 * MS, 1, "app:work_end")
    timeline.write()
    assert explain()["spans"][0]["parts"][0]["samples"] == sample_count
    assert ("(from one sample)" in weft("explain").stdout) == (sample_count == 1)


def test_a_collection_with_one_sample_is_gc():
    timeline = Timeline(more_events={"cpu:sample": ("", "stack period_ns")})
    work, collector = 0x7000_0000_0000_0001, 0x7000_0000_0000_0002
    timeline.switch(MS, 0, 1)
    timeline.add(10 * MS, 1, "app:job_begin", 7)
    for index, frame in enumerate([work, collector, work]):
        timeline.add((11 + 3 * index) * MS, 1, "cpu:sample", frame, 3 * MS)
    timeline.add(19 * MS, 1, "app:job_end", 7)
    timeline.switch(20 * MS, 1, 0)
    write_with_frames(timeline, {work: "[python]\twork", collector: "[python]\t[gc]"})
    parts = explain()["spans"][0]["parts"]
    assert [(part["cause"], part["samples"]) for part in parts] == [("cpu", 2), ("gc", 1)]
    assert parts[1]["ns"] == pytest.approx(3 * MS, abs=1)


def test_a_carrier_that_is_woken_for_nothing_does_not_blame_that_waker():
    timeline = Timeline(more_events={"stack:switch": ("", "stack unused")})
    idle = 0x7000_0000_0000_0001
    timeline.switch(MS, 0, 1)
    timeline.add(10 * MS, 1, "app:job_begin", 7)
    for begin, waker in ((11 * MS, 2), (31 * MS, 3)):
        timeline.switch(begin, 1, 0)
        timeline.add(begin + 1, 1, "stack:switch", idle, 0)
        timeline.wake(begin + 19 * MS, waker, 1, cpu=1)
        timeline.switch(begin + 19 * MS + MS // 2, 0, 1)
    timeline.add(52 * MS, 1, "app:job_end", 7)
    timeline.switch(53 * MS, 1, 0)
    write_with_frames(timeline, {idle: "[java]\tjava.util.concurrent.ForkJoinPool.awaitWork"})
    waits = [part for part in explain()["spans"][0]["parts"] if part["state"] == "blocked"]
    assert {(part["ns"], part.get("waker", {}).get("tid")) for part in waits} == {
        (19 * MS, None),
        (19 * MS, 3),
    }


@pytest.mark.parametrize(("period_ns", "running_ns"), [(MS, 7 * MS), (3 * MS, 10 * MS)])
def test_a_goroutine_runs_unseen_for_up_to_a_period(timeline, period_ns, running_ns):
    timeline.add(10 * MS, 1, "probe:main.work_begin", 64, 5)
    timeline.add(13 * MS, 1, "cpu:sample", period_ns)
    timeline.add(20 * MS, 1, "probe:main.work_end", 64, 5)
    timeline.add(21 * MS, 1, "go:running", 5, 8 * MS, 0, 1)
    timeline.switch(21 * MS, 1, 0)
    # A later busy spell makes no difference.
    timeline.add(500 * MS, 1, "cpu:sample", 10 * MS)
    write_with_probes(timeline)
    (span,) = explain()["spans"]
    assert span["goroutine"] == 5
    assert sum(part["ns"] for part in span["parts"] if part["state"] == "running") == running_ns


def test_a_waker_that_was_runnable_was_itself_queued(timeline):
    timeline.add(10 * MS, 1, "probe:main.work_begin", 64, 5)
    timeline.add(19 * MS, 1, "go:runnable", 6, 9 * MS, 0, 1)
    timeline.add(20 * MS, 1, "go:wake", 5, 6)
    timeline.add(21 * MS, 1, "go:waiting", 5, 11 * MS, 0)
    timeline.add(22 * MS, 1, "probe:main.work_end", 64, 5)
    timeline.switch(23 * MS, 1, 0)
    write_with_probes(timeline)
    assert "woken by goroutine 6, which was queued for 9.0 ms while t1 [1] ran" in weft("explain").stdout
