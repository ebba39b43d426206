"""trace.dat to CTF and back, and the reverse, with trace-cmd and babeltrace2 reading what weft wrote."""

import os
import re
from pathlib import Path

import ctf_oracle
import pytest
from convert_support import STACK_RECORDS, check_same, contents, convert, random_ctf, random_tracedat
from harness import events, info, require_tool, run
from tracedat_oracle import check_fields
from tracedat_writer import Dat, format_text

CORPUS = Path(os.environ.get("WEFT_CORPUS", ""))
needs_corpus = pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")


def corpus(pattern):
    paths = sorted(CORPUS.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=[f"{path.parent.name}/{path.name}" for path in paths])


def report(path, *options):
    require_tool("trace-cmd")
    result = run("trace-cmd", "report", "-t", *options, "-i", path)
    assert result.stderr == ""
    # For a file that names no clock, trace-cmd now and then prints the times as a counter's.
    return re.sub(r"\] *(\d+)\.?(\d{9}):", r"] \1.\2:", result.stdout.split("\n", 1)[1])


def count_in_babeltrace(path):
    require_tool("babeltrace2")
    return int(
        re.findall(
            r"(\d+) Event message",
            run("babeltrace2", path, "-c", "sink.utils.counter", "-p", "step=+0").stdout,
        )[-1]
    )


def check_from_tracedat(path):
    convert(path, "direct.dat")
    convert(path, "one.ctf")
    convert("one.ctf", "two.dat")
    original, summary = contents(path), info(path)
    for copy in ("direct.dat", "one.ctf", "two.dat"):
        check_same(contents("--strict", copy), original)
        assert info(copy)["lost"] == summary["lost"]
    assert count_in_babeltrace("one.ctf") == len(original)


@needs_corpus
@pytest.mark.unsanitized
@corpus("tracedat/*.dat")
def test_the_corpus_of_tracedat(path):
    check_from_tracedat(path)
    lines = sorted(report(path).splitlines())
    check_same(sorted(report("direct.dat").splitlines()), lines)
    if "instances" not in path.name and not any("[FAILED" in line for line in lines):
        check_same(sorted(report("two.dat").splitlines()), lines)


@needs_corpus
@pytest.mark.unsanitized
@corpus("ctf*/*")
def test_the_corpus_of_ctf(path):
    convert(path, "one.dat")
    convert("one.dat", "two.ctf")
    original, summary = contents(path), info(path)
    check_same(contents("--strict", "two.ctf"), original)
    assert info("two.ctf")["lost"] == summary["lost"]
    assert count_in_babeltrace("two.ctf") == len(original)
    text = report("one.dat")
    assert re.search(r"\[FAILED|\[UNKNOWN", text) is None
    names = re.findall(r"\[\d+\] +\d+\.\d{9}: (\w+):", text)
    assert len([name for name in names if name != "lost" and f"ftrace:{name}" not in STACK_RECORDS]) == len(
        original
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_tracedat(seed):
    check_from_tracedat(random_tracedat("random.dat", seed))
    assert len(check_fields("two.dat")) == 603
    theirs, lost, _ = ctf_oracle.read("one.ctf")
    assert [event["ts"] for event in theirs] == [event["ts"] for event in events("random.dat")]
    assert lost == info("random.dat")["lost"]


def unwrapped(value):
    """What babeltrace2 shows, without the lengths and tags that weft adds."""
    if isinstance(value, list):
        return [unwrapped(element) for element in value]
    if not isinstance(value, dict):
        return value
    if "_weft_selector" in value:
        return unwrapped(value["value"])
    return {name: unwrapped(member) for name, member in value.items()} or None


@pytest.mark.parametrize("seed", range(12))
def test_random_ctf(seed):
    expected = random_ctf("random", seed)
    convert("random", "direct.ctf")
    convert("random", "one.dat")
    convert("one.dat", "two.ctf")
    for copy in ("direct.ctf", "one.dat", "two.ctf"):
        found = events("--strict", copy)
        assert [
            (event["ts"], event["event"], event["fields"], event["context"]) for event in found
        ] == expected, copy
    for event, (time, name, fields, _) in zip(ctf_oracle.read("two.ctf")[0], expected, strict=True):
        assert (event["ts"], event["event"]) == (time, name)
        assert {key: unwrapped(event["fields"][key]) for key in fields} == fields
    assert "FAILED" not in report("one.dat")


def test_short_records_and_time_that_goes_backwards():
    dat = Dat(
        formats={
            "test": [format_text("e", 300, [("int a", 4), ("u16 b[4]", 8), ("int c", 4)], '"a=%d", REC->a')]
        }
    )
    records = [dat.record(300, bytes(range(size))) for size in (16, 8, 4, 0)]
    dat.instances[""] = {
        0: [
            dat.page(time, dat.entry(0, record))
            for time, record in zip((50, 30, 40, 10), records, strict=True)
        ]
    }
    original = contents(dat.write())
    assert '"b":[1284,1798],"c":null' in "".join(original)
    for copy in ("copy.ctf", "copy.dat"):
        convert("trace.dat", copy)
        check_same(contents(copy), original)
    assert count_in_babeltrace("copy.ctf") == 4
