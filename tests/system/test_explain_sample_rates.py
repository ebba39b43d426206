"""What depends on the period of the samples, on traces whose every time is known."""

from pathlib import Path

import pytest
from explain_support import Timeline, explain

MS = 1_000_000
EVENTS = {
    "cpu:sample": ("", "period_ns"),
    "go:running": ("", "goroutine duration_ns ended_ns thread_id"),
    "probe:main.work_begin": ("weft:span-begin", "call_frame goroutine"),
    "probe:main.work_end": ("weft:span-end", "call_frame goroutine"),
}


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


@pytest.mark.parametrize(("period_ns", "running_ns"), [(MS, 7 * MS), (3 * MS, 10 * MS)])
def test_a_goroutine_runs_unseen_for_up_to_a_period(timeline, period_ns, running_ns):
    timeline.add(10 * MS, 1, "probe:main.work_begin", 64, 5)
    timeline.add(13 * MS, 1, "cpu:sample", period_ns)
    timeline.add(20 * MS, 1, "probe:main.work_end", 64, 5)
    timeline.add(21 * MS, 1, "go:running", 5, 8 * MS, 0, 1)
    timeline.switch(21 * MS, 1, 0)
    timeline.write()
    # A probe has these in its context.
    metadata = Path("weft.trace/metadata")
    members = b" := struct { u64 call_frame;"
    metadata.write_bytes(metadata.read_bytes().replace(b"fields" + members, b"context" + members))
    (span,) = explain()["spans"]
    assert span["goroutine"] == 5
    assert sum(part["ns"] for part in span["parts"] if part["state"] == "running") == running_ns
