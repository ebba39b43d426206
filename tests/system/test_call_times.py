"""What profiles, the page and Perfetto make of `weft itrace --times`. A sleep gives only a least time."""

import signal
import subprocess

import perfetto_oracle
import pytest
from convert_support import convert
from harness import WEFT, weft
from itrace_support import build, functions, instructions, itrace, profile, serving
from picture_support import page_data

server = pytest.fixture(serving)
MS = 1_000_000
NAPS = [asked * MS * 0.9 for asked in (1, 60, 2)]  # Less a margin for the calibration of the clock.


@pytest.fixture(autouse=True)
def trace(in_scratch_folder):
    itrace("serve", "--times", "--", build("itrace/work_and_naps.c", "-O0"))


def naps():
    """In the order of the calls."""
    return sorted(profile("--slowest", "nap")["slowest"], key=lambda call: call["index"])


def test_a_function_that_sleeps_shows_its_time():
    whole, rows = profile(), functions()
    assert (whole["unit"], rows["nap"]["calls"], rows["serve"]["total"]) == ("ns", 3, whole["total"])
    assert sum(NAPS) <= rows["nap"]["total"] <= whole["total"] - rows["count"]["total"]
    assert sum(row["self"] for row in whole["functions"]) == whole["total"]
    tree = {row["symbol"]: row for row in profile("--tree")["tree"]}
    assert (tree["nap"]["depth"], tree["nap"]["total"]) == (1, rows["nap"]["total"])

    counted = profile("--instructions")
    assert (counted["unit"], counted["total"]) == ("instructions", len(instructions()))
    assert functions("--instructions")["nap"]["self"] < functions("--instructions")["count"]["self"]


def test_the_slowest_calls_are_listed():
    calls, listing = naps(), instructions()
    for call, least in zip(calls, NAPS, strict=True):
        first = listing[call["index"]]
        assert (first["symbol"], first["offset"], call["callers"]) == ("nap", 0, ["serve"])
        last = next(
            line for line in listing[call["index"] :] if (line["symbol"], line["asm"]) == ("nap", "ret")
        )
        assert least <= call["duration_ns"] == last["net_ns"] - listing[call["index"] - 1]["net_ns"]
    assert profile("--slowest", "nap", "-n", 1)["slowest"] == [
        max(calls, key=lambda call: call["duration_ns"])
    ]
    assert profile("--slowest", "*")["slowest"][0]["symbol"] == "serve"
    assert weft("profile", "--slowest", "nap").stdout.count("nap from serve") == 3
    assert "did you mean nap" in weft("profile", "--slowest", "naps", status=1).stderr

    itrace("serve", "--", build("itrace/work_and_naps.c", "-O0"))
    assert "--times" in weft("profile", "--slowest", "nap", status=1).stderr


def test_a_call_that_began_before_the_attach_has_no_whole_time(server):
    command = [WEFT, "itrace", "--times", "-p", str(server.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        assert "tracing every thread" in tracer.stderr.readline()
        assert (server.ask(3), server.ask(4)) == ("3", "6")
        tracer.send_signal(signal.SIGINT)
        assert tracer.wait(30) == 0
    calls = [
        call for call in profile("--slowest", "*", "-n", 10_000)["slowest"] if not call.get("unfinished")
    ]
    assert "serve" in [call["symbol"] for call in calls]
    assert all(call["callers"] for call in calls)


def test_the_page_and_perfetto_have_the_same_times():
    (graph,) = page_data()["profiles"]
    totals = {function["name"]: function["total"] for function in graph["functions"]}
    assert graph["is_time"] and totals["nap"] == functions()["nap"]["total"]

    convert("calls.pftrace")
    slices = [one for one in perfetto_oracle.read("calls.pftrace").slices if one.name == "nap"]
    assert [one.end - one.begin for one in slices] == [call["duration_ns"] for call in naps()]
