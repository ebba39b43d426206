"""`weft explain --between`, which makes a span of any two events."""

import pytest
from explain_support import Timeline, explain, names
from harness import run, weft
from kernel_support import require
from picture_support import page_data
from server_support import explaining, part_with
from service_support import postgresql
from tracepoint_support import needs_root

MORE_EVENTS = {"disk:issue": ("", "sector"), "disk:done": ("", "sector where")}


def durations(*options):
    return [(span["begin_ns"], span["duration_ns"]) for span in explain(*options)["spans"]]


@pytest.fixture
def timeline():
    timeline = Timeline(more_events=MORE_EVENTS)
    timeline.add(100, 1, "app:work_begin", 1)
    timeline.add(110, 1, "disk:issue", 7)
    timeline.add(120, 2, "disk:issue", 8)
    timeline.add(150, 1, "disk:done", 8, 7)
    timeline.add(190, 2, "disk:done", 7, 8)
    timeline.add(200, 1, "app:work_end")
    return timeline


def test_events_pair_by_thread_or_by_a_field(timeline):
    timeline.write()
    assert durations("--between", "issue,done") == [(120, 70), (110, 40)]
    assert durations("--between", "disk:issue, disk:done", "--key", "sector") == [(110, 80), (120, 30)]
    assert durations("--key", "sector,where", "--between", "issue,done") == [(120, 70), (110, 40)]
    result = explain("--between", "issue,done", "--filter", "sector == 7")
    assert [(span["name"], span["fields"]) for span in result["spans"]] == [
        ("disk:issue,disk:done", {"sector": 7, "where": 7})
    ]
    assert [case["ns"] for case in page_data("--between", "issue,done")["cases"]] == [70, 40]


def test_no_span_is_made_across_a_loss_or_of_a_lone_event(timeline):
    timeline.lose(160, 170)
    timeline.add(210, 1, "disk:issue", 9)
    timeline.write()
    result = explain("--between", "issue,done")
    assert [span["duration_ns"] for span in result["spans"]] == [40]
    assert result["unpaired"] == 3


def test_the_schedulers_events_keep_their_meaning():
    timeline = Timeline()
    timeline.switch(100, 1, 2)
    timeline.wake(200, 2, 1)
    timeline.switch(260, 2, 1)
    timeline.write()
    (span,) = explain("--between", "sched_waking,sched_switch", "--key", "pid,next_pid")["spans"]
    assert (span["begin_ns"], span["duration_ns"]) == (200, 60)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--between", "issue"], "two events with a comma"),
        (["--between", "isue,done"], "did you mean"),
        (["--between", "issue,issue"], "cannot both begin and end"),
        (["--between", "issue,done", "--key", "where"], "choose from sector"),
        (["--key", "sector"], "add --between"),
    ],
)
def test_mistakes(timeline, options, words):
    timeline.write()
    result = weft("explain", *options, status=None)
    assert result.returncode != 0 and words in result.stderr


def test_thousands_of_kinds_print_the_worst():
    count = 3000
    kinds = {
        f"many:k{number}_{end}": (f"weft:span-{end}", "")
        for number in range(count)
        for end in ("begin", "end")
    }
    timeline = Timeline(more_events=kinds)
    for number in range(count):
        timeline.add(10_000 * number, 1, f"many:k{number}_begin")
        timeline.add(10_001 * number + 1, 1, f"many:k{number}_end")
    timeline.write()
    lines = weft("explain").stdout.splitlines()
    assert lines[0].startswith(f"many:k{count - 1} ") and len(lines) < 60
    assert any(line.startswith("And 2,990 more kinds, none slower than 3.0 us") for line in lines)
    assert len(explain()["kinds"]) == count


@needs_root
def test_the_usdt_probes_of_postgresql():
    require("uprobes")
    with postgresql() as (server, psql):
        with explaining(server, options=["--no-requests", "--probe", "usdt:postgresql:query__*"]):
            run(*psql, "-c", "select 1", "-c", "select pg_sleep(0.2)")
    result = explain("--between", "query__start,query__done")
    assert result["kinds"][0]["count"] == 2
    span = result["spans"][0]
    assert span["duration_ns"] > 200_000_000 and "pg_sleep" in names(part_with(span, "poll"))
