"""Every CTF trace of the corpus that WEFT_CORPUS names, against its manifest and against babeltrace2."""

import csv
import os
from pathlib import Path

import ctf_oracle
import pytest
from harness import events, info, weft

CORPUS = Path(os.environ.get("WEFT_CORPUS", ""))
pytestmark = pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")


def table(name):
    if "WEFT_CORPUS" not in os.environ:
        return []
    with open(CORPUS / name, newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["path"].startswith("ctf")]


MANIFEST = {row["path"]: row for row in table("MANIFEST.tsv")}
COUNTS = table("counts.tsv")
VERSION_1 = [path for path in MANIFEST if path.startswith("ctf1/")]
TWINS = [path for path in VERSION_1 if path.replace("ctf1/", "ctf2/") in MANIFEST]


@pytest.mark.parametrize("path", MANIFEST)
def test_matches_the_manifest(path):
    summary = info("--strict", CORPUS / path)
    for key in ("events", "first_ns", "last_ns"):
        if MANIFEST[path][key] != "-":
            assert summary[key] == int(MANIFEST[path][key]), key
        elif "no clock" in MANIFEST[path]["features"]:
            assert summary[key] is None
    assert summary["counts"] == {row["event"]: int(row["count"]) for row in COUNTS if row["path"] == path}


@pytest.mark.parametrize("path", VERSION_1)
def test_matches_babeltrace2_field_by_field(path):
    expected, lost, lost_packets = ctf_oracle.read(CORPUS / path)
    read = events(CORPUS / path)
    assert [event["ts"] for event in read] == [event["ts"] for event in expected]
    for ours, theirs in zip(ctf_oracle.canonical(read), ctf_oracle.canonical(expected), strict=True):
        assert ours == theirs
    summary = info(CORPUS / path)
    assert (summary["lost"], summary["lost_packets"]) == (lost, lost_packets)


@pytest.mark.parametrize("path", TWINS)
def test_version_2_reads_as_its_version_1_twin(path):
    twin = CORPUS / path.replace("ctf1/", "ctf2/")
    assert ctf_oracle.canonical(events(twin)) == ctf_oracle.canonical(events(CORPUS / path))


@pytest.mark.parametrize("path", MANIFEST)
def test_reverse_and_time_ranges_agree_with_a_plain_reading(path):
    def lines(*options):
        return weft("report", "--format", "jsonl", CORPUS / path, *options).stdout.split("\n")[:-1]

    forward = lines()
    assert lines("--reverse") == forward[::-1]
    if MANIFEST[path]["first_ns"] == "-":
        return
    times = [int(line[len('{"ts":') : line.index(",")]) for line in forward]
    begin, end = times[len(times) // 3], times[len(times) * 2 // 3]
    expected = [line for line, time in zip(forward, times, strict=True) if begin <= time <= end]
    limits = (f"--begin={begin}ns", f"--end={end}ns")
    assert lines(*limits) == expected
    assert lines(*limits, "--reverse") == expected[::-1]
