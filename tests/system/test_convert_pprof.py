"""pprof's profiles, as `go tool pprof` reads them."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import require_tool, run, weft
from perfdata_writer import CALLCHAIN, IN_USER, USUAL, PerfData

# Innermost first, with the weight of each sample.
STACKS = [([2, 1, 0], 1000), ([2, 1, 0], 500), ([1, 0], 30), ([2, 2, 0], 7)]
NAMES = ["main", "shop::checkout(int)", "prix;é"]


@pytest.fixture(autouse=True)
def go():
    require_tool("go")


def pprof(*arguments):
    result = run("go", "tool", "pprof", *arguments, env={"HOME": os.getcwd()})
    assert result.stderr == ""
    return result.stdout


def rows(*arguments):
    """Each function's own and total weight."""
    text = pprof("-top", "-nodefraction=0", *arguments)
    found = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)", text, re.MULTILINE)
    return {name: (int(own), int(total)) for own, total, name in found}


def sampled(kind):
    data = PerfData().event(kind, 0, USUAL | CALLCHAIN)
    for time, (stack, period) in enumerate(STACKS):
        data.sample(
            10**9 * (time + 1), period=period, rest=data.chain(IN_USER, *(0x1008 + 16 * n for n in stack))
        )
    lines = [f"{0x1000 + 16 * number:x} 10 {name}\n" for number, name in enumerate(NAMES)]
    Path("perf-10.map").write_text("".join(lines))
    return data.write()


@pytest.mark.parametrize(("kind", "weight"), [(1, "cpu/nanoseconds"), (0, "period/count")])
def test_samples_have_their_counts_and_weights(kind, weight):
    assert "4 stacks" in weft("convert", sampled(kind), "-o", "out.pb.gz").stderr
    assert f"samples/count {weight}" in pprof("-raw", "out.pb.gz")
    assert rows("-unit=ns" if kind else "-unit=count", "out.pb.gz") == dict(
        zip(NAMES, [(0, 1537), (30, 1530), (1507, 1507)], strict=True)
    )
    assert rows("-sample_index=samples", "out.pb.gz") == dict(
        zip(NAMES, [(0, 4), (1, 3), (3, 3)], strict=True)
    )
    traces = pprof("-traces", "-sample_index=samples", "out.pb.gz")
    assert "Duration: 3s" in traces and re.search(r" 1 +prix;é\n +prix;é\n +main\n", traces)


@pytest.mark.unsanitized
def test_instructions_have_the_counts_of_a_profile():
    source = "int leaf(int n) { return n + 1; }\nint work(void) { return leaf(leaf(-2)); }\nint main() { return work(); }"
    run("gcc", "-g", "-xc", "-", "-o", "app", input=source)
    weft("itrace", "work", "--", "./app")
    weft("convert", "--to", "pprof", "-o", "out")
    functions = json.loads(weft("profile", "--json").stdout)["functions"]
    assert rows("out") == {each["symbol"]: (each["self"], each["total"]) for each in functions} != {}
