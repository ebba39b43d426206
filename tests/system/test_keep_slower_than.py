"""--keep-slower-than. A loaded machine makes slow spans of its own, so these look for the planted ones among them."""

import json
import os
import signal
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder, part_in
from harness import WEFT, events, info, program, require_tool, run, weft
from omitted_switches import needs_every_switch, omissions
from picture_support import page_data
from probe_support import PROGRAMS, build
from stack_support import require_kernel_events
from tracepoint_support import started, tell, wait_until

SERVICE = program("busy_service")
KEEP = ["--keep-slower-than", "150ms"]
MS = 1_000_000


@pytest.fixture(autouse=True)
def own_sessions(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS", str(tmp_path_factory.mktemp("sessions")))
    yield
    weft("stop", status=None)


@pytest.fixture
def service():
    with started(SERVICE) as process:
        tell(process, "serve 1")
        yield process


def serve(orders, *options, recorder=(WEFT,), **settings):
    """Records the service as it obeys the orders. Returns its counts of requests and jobs, and what weft said."""
    result = run(*recorder, "record", *options, "--", SERVICE, input="\n".join(orders) + "\n", **settings)
    return *map(int, result.stdout.split()[-2:]), result.stderr


def kind_of(result, name="svc:request"):
    return next(kind for kind in result["kinds"] if kind["name"] == name)


def planted(result, cause):
    return next(span for span in result["spans"] if span["fields"].get("cause") == cause)


def causes(result):
    return sorted(
        span["fields"]["cause"] for span in result["spans"] if span["fields"].get("cause", "none") != "none"
    )


@pytest.mark.parametrize("source", ["bpf", "fallback"])
@needs_every_switch
def test_a_busy_service_has_its_rare_slow_requests_explained(source):
    orders = [
        "paced",
        "wait 1000",
        "lock 400",
        "wait 300",
        "cpu 250",
        "spin 400",
        "wait 1000",
        "hang",
        "wait 300",
    ]
    requests, jobs, said = serve(orders, "--explain", *KEEP, recorder=explain_recorder(source))
    assert f"{requests + jobs:,} spans" in said
    result = explain("--top", 100)
    assert (kind_of(result)["count"], kind_of(result, "svc:job")["count"]) == (requests, jobs)
    assert (result["lost"], result["unpaired"], kind_of(result)["unfinished"]) == (0, 1, 1)
    assert result["omitted"] == info()["omitted"] > 0
    assert all(span["duration_ns"] > 150 * MS for span in result["spans"])

    # The holder has been asleep since before what is kept.
    waker = part_in(planted(result, "lock"), "look_up_price")["waker"]
    assert (waker["comm"], part_in(waker, "refresh_catalogue")["cause"]) == ("refresher", "sleep")
    waker = part_in(planted(result, "spin"), "look_up_price")["waker"]
    assert part_in(waker, "rebuild_index", "running")["cause"] == "cpu"
    [hottest, *_] = part_in(planted(result, "cpu"), "count_tags", "running")["functions"]
    assert hottest["typical_ns"] == 0
    hang = planted(result, "hang")
    assert hang["unfinished"] and part_in(hang, "confirm_payment")["cause"] == "sleep"
    omitted = omissions("weft.trace")
    for span in (planted(result, cause) for cause in ("lock", "spin", "cpu", "hang")):
        unknown_ns = sum(part["ns"] for part in span["parts"] if part["cause"] == "unknown")
        assert unknown_ns < MS + sum(each.ns_within(span) for each in omitted)
    worker = next(thread for thread in result["threads"] if thread["comm"] == "worker")
    assert worker["unknown_ns"] > 500 * MS
    assert "only of the time around spans slower than 150.0 ms" in weft("profile").stderr


@needs_every_switch
def test_a_long_wait_beside_busy_threads_is_explained_whole():
    """The allowance covers a small part of what the busy threads do meanwhile."""
    options = ["--explain", *KEEP, "--keep-per-hour", "8M"]
    serve(["paced", "paced", "lock 2500"], *options, recorder=explain_recorder("bpf"))
    span = planted(explain(), "lock")
    part = part_in(span, "look_up_price")
    assert (part["cause"], part["waker"]["comm"]) == ("lock", "refresher") and part["ns"] > 2000 * MS
    assert part_in(part["waker"], "refresh_catalogue")["ns"] > 2000 * MS
    assert "quiet threads" in [event["fields"]["kept"] for event in events("-e", "weft:detail")]
    assert events("-e", "weft:omit_thread")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One run, recorded whole and with the option at once."""
    folder = tmp_path_factory.mktemp("pair")
    orders = [
        "serve 3000",
        "flood 300000",
        "wait 1100",
        "serve 500",
        "sleep 200",
        "wait 1100",
        "serve 500",
        "sleep 300",
    ]
    serve(orders, "-o", "whole", "--", WEFT, "record", "-o", "kept", *KEEP, cwd=folder)
    return folder / "whole", folder / "kept"


def test_statistics_are_those_of_the_whole_trace(pair):
    whole, kept = (explain(trace) for trace in pair)
    for kind in whole["kinds"]:
        counted = kind_of(kept, kind["name"])
        assert counted["count"] == kind["count"] and "partial" not in counted
        # Each recorder has its own readings of the clock.
        assert counted["median_ns"] == pytest.approx(kind["median_ns"], rel=0.2, abs=200)
    assert kind_of(kept)["max_ns"] == planted(kept, "sleep")["duration_ns"] > 300 * MS
    for result in (whole, kept):
        periods = kind_of(result)["over_time"]
        assert sum(period["count"] for period in periods) == 4002
        assert max(period["max_ns"] for period in periods) == kind_of(result)["max_ns"]
        assert [period["end_ns"] for period in periods[:-1]] == [period["begin_ns"] for period in periods[1:]]
    assert causes(kept) == ["sleep", "sleep"] and kept["unpaired"] == 0
    own = sum(count for name, count in info(pair[1])["counts"].items() if name.startswith("weft:"))
    assert kept["events"] - own + kept["omitted"] == whole["events"] > 20 * kept["events"]
    for trace in pair:
        assert " a column\n" in weft("explain", trace).stdout
        [card] = [kind for kind in page_data(trace)["kinds"] if kind["name"] == "svc:request"]
        assert card["count"] == sum(period[2] for period in card["over_time"]) == 4002


def test_a_choice_of_spans_never_passes_for_all(pair):
    kept = pair[1]
    assert explain("--span", "step", kept)["kinds"] == [kind_of(explain(kept), "svc:step")]

    filtered = explain("--filter", 'cause == "sleep"', kept)
    assert (kind_of(filtered)["count"], kind_of(filtered)["partial"]) == (2, True)
    text = weft("explain", "--filter", 'cause == "sleep"', kept).stdout
    assert "2 kept slow spans" in text and "median" not in text and "cannot be filtered" in text

    span = planted(explain(kept), "sleep")
    ranged = explain("--begin", f"{span['begin_ns'] - MS}ns", kept)
    assert 1 <= kind_of(ranged)["count"] <= 502 and causes(ranged) == ["sleep"]
    assert span["begin_ns"] - 1001 * MS <= ranged["counted_begin_ns"] <= span["begin_ns"]
    assert any("those that ended from" in note for note in ranged["notes"])


@pytest.mark.parametrize("name", ["copy.trace", "copy.dat"])
def test_a_conversion_keeps_the_counts(pair, name):
    kept = pair[1]
    to = ["--to", "tracedat" if name.endswith(".dat") else "ctf", "-o", name]
    weft("convert", *to, kept)
    original, copy = explain(kept), explain(name)
    assert [copy[key] for key in ("kinds", "spans", "omitted")] == [
        original[key] for key in ("kinds", "spans", "omitted")
    ]
    assert explain("--span", "step", name)["kinds"][0]["count"] == 300000

    span = planted(original, "sleep")
    weft("convert", *to, "--begin", f"{span['begin_ns'] - MS}ns", kept)
    assert causes(explain(name)) == ["sleep"] and "those that ended from" in weft("explain", name).stdout
    weft("convert", *to, "-e", "svc", kept)
    assert kind_of(explain(name))["partial"]
    assert "cannot be merged" in weft("convert", *to, *pair, status=1).stderr


def test_other_readers_take_it(pair):
    assert "the recorder omitted them" in weft("convert", "-o", "kept.pftrace", pair[1]).stderr
    assert "histogram" not in weft("report", "-e", "weft:span_counts", pair[1]).stdout
    require_tool("babeltrace2")
    assert run("babeltrace2", pair[1]).stdout.count("\n") == info(pair[1])["events"]


def test_a_trace_beside_another_keeps_its_own_rules(pair):
    both = explain("--top", 5, *pair)
    assert kind_of(both)["count"] == 2 * 4002 and causes(both) == ["sleep"] * 4


def test_probed_calls_and_goroutines(tmp_path):
    require_kernel_events()
    options = ["--probe", "handle_request", "--no-tracepoints", *KEEP]
    requests, _, _ = serve(["serve 2000", "sleep 200", "serve 2000"], *options)
    result = explain()
    assert kind_of(result, "probe:handle_request")["count"] == requests and causes(result) == ["sleep"]

    calls = build("go build", PROGRAMS / "calls.go", output=tmp_path / "calls")
    counts = []
    for options in ([], KEEP):
        weft("record", "--probe", "main.deep", "--probe", "main.recovers", *options, "--", calls)
        counts.append({kind["name"]: kind["count"] for kind in explain()["kinds"]})
    assert counts[0] == counts[1] and counts[0]["probe:main.deep"] > 800


def test_without_spans_it_keeps_next_to_nothing():
    options = ["--explain", "--no-tracepoints", *KEEP]
    *_, said = serve(["paced", "wait 500"], *options, recorder=explain_recorder("bpf"))
    assert "no span was recorded" in said
    summary = info()
    assert summary["events"] < 10 < summary["omitted"] and summary["counts"]["sched:sched_process_exec"] == 1
    assert "the trace has no spans" in weft("explain").stdout.strip().splitlines()[0]
    assert "no span was slow enough" in weft("profile", status=1).stderr


def test_a_storm_is_bounded_and_said():
    requests, jobs, said = serve(
        ["busy", "wait 1500"], "--keep-slower-than", "100ns", "--keep-per-hour", "1M"
    )
    assert "only counted" in said
    result = explain()
    assert (kind_of(result)["count"], kind_of(result, "svc:job")["slow"]) == (requests, jobs)
    assert result["spans"] and any("only counted" in note for note in result["notes"])
    assert sum(path.stat().st_size for path in Path("weft.trace").iterdir()) < 1.25 * 2**20


def test_a_session_with_a_pause_a_snapshot_and_a_trigger(service):
    weft(
        "start", "shop", "-p", service.pid, *KEEP, "--snapshot-on", "svc:request>150ms", "--max-snapshots", 1
    )
    tell(service, "serve 100", "sleep 200")
    wait_until(Path("weft.trace.snapshot-1/weft/complete").exists)
    assert (kind_of(explain("weft.trace.snapshot-1"))["count"], causes(explain("weft.trace.snapshot-1"))) == (
        101,
        ["sleep"],
    )

    tell(service, "hang", "wait 200")
    weft("pause")
    tell(service, "serve 5000", "cpu 200")
    weft("resume")
    tell(service, "serve 10")
    snapshot = explain(weft("snapshot").stdout.strip())
    status = json.loads(weft("status", "shop", "--json").stdout)
    assert (status["spans"], status["slow_spans"]) == (111, kind_of(snapshot)["slow"])
    tell(service, "serve 20")
    assert "131 spans" in weft("stop").stderr
    for result, count in ((snapshot, 111), (explain(), 131)):
        assert (kind_of(result)["count"], kind_of(result)["unfinished"]) == (count, 1)
        assert causes(result) == ["hang", "sleep"]


def test_following_shows_slow_spans_and_a_killed_recorder_leaves_its_counts(service):
    weft("start", "shop", "-p", service.pid, *KEEP)
    with started(WEFT, "report", "--follow", "--format", "jsonl") as report:
        tell(service, "serve 100", "sleep 200", "serve 50")
        count, has_slow = 0, False
        while count < 151 or not has_slow:
            event = json.loads(report.stdout.readline())
            count += event["fields"].get("count", 0)
            has_slow |= event["event"] == "svc:request_end"
        wait_until(lambda: causes(explain()) == ["sleep"])
        os.kill(json.loads(weft("status", "shop", "--json").stdout)["pid"], signal.SIGKILL)
        report.communicate(timeout=60)
    result = explain()
    assert kind_of(result)["count"] == 151 and any(
        "those that ended from" in note for note in result["notes"]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([*KEEP, "--overwrite"], "choose one"),
        ([*KEEP, "--channel", "busy", "--overwrite"], "choose one"),
        (["--keep-slower-than", "0"], "more than 0"),
        (["--keep-slower-than", "soon"], "not a duration"),
        (["--keep-per-hour", "1G"], "needs --keep-slower-than"),
        ([*KEEP, "--keep-per-hour", "1K"], "at least 1M"),
    ],
)
def test_what_makes_no_sense_is_refused(options, words):
    result = weft("record", *options, "--", "true", status=None)
    assert result.returncode != 0 and words in result.stderr and not Path("weft.trace").exists()
