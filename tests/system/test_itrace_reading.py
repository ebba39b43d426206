"""Reading instruction traces: report, profile, diff and the library."""

import csv
import json
import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import info, program, require_tool, run, weft
from itrace_support import ENGINES, PROGRAMS, build, functions, instructions, itrace, profile

SOURCE_LINES = (PROGRAMS / "itrace/calls.cpp").read_text().splitlines()
PARTING_LINE = next(number for number, line in enumerate(SOURCE_LINES, 1) if "The paths part here" in line)
LOG = Path("weft.trace/weft/instructions")


def calls():
    return build("itrace/calls.cpp", "-fno-builtin")


def diff(*arguments):
    return json.loads(weft("diff", "--json", *arguments).stdout)


def test_the_listing_outlives_the_program():
    shutil.copy(calls(), "gone")
    itrace("twice", "--", "./gone")
    with_source = weft("report", "--instructions", "--source").stdout
    assert re.search(r"calls.cpp:\d+  KEPT int leaf", with_source)
    os.remove("gone")
    text = weft("report", "--instructions", "--source").stdout
    assert re.search(r"^ ?0 +0x\w+  55 {20}twice\+0x0 +push rbp$", text, re.MULTILINE)
    assert re.search(r"  55 {22}leaf\+0x0 +push rbp$", text, re.MULTILINE)
    assert re.search(r"call 0x\w+ <leaf>", text) and "calls.cpp" not in text
    rows = csv.DictReader(weft("report", "--instructions", "--format", "csv").stdout.splitlines())
    assert [(row["ip"], row["asm"]) for row in rows] == [(line["ip"], line["asm"]) for line in instructions()]


def test_a_range_is_a_slice_of_the_whole():
    itrace("classify", "--calls", "2", "--", calls())
    whole = instructions()
    assert [line["index"] for line in whole] == list(range(len(whole)))
    for begin, end in [(0, 1), (3, 17), (len(whole) - 12, len(whole))]:
        assert instructions("--range", f"{begin}:{end}") == whole[begin:end]
    assert instructions("--range", "5:", "-n", 2) == whole[5:7]
    assert instructions("--call", 2) == [line for line in whole if line["call"] == 2]
    assert "numbered from 0" in weft("report", "--instructions", "--range", "9999:", status=1).stderr
    assert "holds 2 calls" in weft("report", "--instructions", "--call", 3, status=1).stderr
    weft("report", "--range", "1:2", status=2)


def test_a_range_needs_only_its_own_frames():
    itrace("loop", "--", calls(), "loop", 2_000_000)
    count = info()["instructions"]
    assert LOG.stat().st_size < count / 1000
    ending = instructions("--range", f"{count - 40}:")
    assert {line["depth"] for line in ending if line["symbol"] == "leaf"} == {1} and ending[-1]["depth"] == 0

    # A byte in the first path frame.
    data = bytearray(LOG.read_bytes())
    data[data.index(b"WIT1\2\0\0\0") + 60] ^= 0xFF
    LOG.write_bytes(data)
    result = weft("report", "--instructions", "--format", "jsonl", "--range", f"{count - 40}:")
    assert result.stderr == "" and [json.loads(line) for line in result.stdout.splitlines()] == ending
    result = weft("profile", "--strict", status=1)
    assert "offset" in result.stderr and "with 1 gap" in result.stdout


def test_damage_never_crashes_the_readers():
    itrace("main", "--", calls())
    sound = LOG.read_bytes()
    chance = random.Random(1)
    for round_number in range(12):
        data = bytearray(sound)
        place = chance.randrange(len(data))
        data[place] ^= 1 << chance.randrange(8)
        LOG.write_bytes(data[:place] if round_number % 2 else data)
        for command in (["profile"], ["report", "--instructions"]):
            assert weft(*command, "--strict", status=1).stderr != ""


@pytest.mark.parametrize("engine", ENGINES)
def test_the_tree_of_tail_calls_and_stubs(engine):
    itrace("with_tail_call", "--", build("itrace/calls.cpp", "-Wl,-z,now"), engine=engine)
    tree = profile("--tree")["tree"]
    assert [(node["depth"], node["symbol"], node["calls"]) for node in tree] == [
        (0, "with_tail_call", 1),
        (1, "tail_caller", 1),
        (2, "twice", 1),
        (3, "leaf", 2),
        (1, "getpid", 1),
        (1, "getpid@plt", 1),
    ]
    listing = instructions()
    assert tree[0]["total"] == len(listing)
    counts = functions()
    assert {name: function["self"] for name, function in counts.items()} == Counter(
        line["symbol"] for line in listing
    )
    assert counts["tail_caller"]["total"] == 2 + counts["twice"]["self"] + counts["leaf"]["self"]
    assert re.search(r" 2        leaf  \(calls\)$", weft("profile", "--tree").stdout, re.MULTILINE)
    assert len(profile("--tree", "-n", 2)["tree"]) == 2


def test_counts_are_callgrinds():
    require_tool("valgrind")
    command = [calls(), "loop", 50_000]
    for function in ("loop", "fibonacci"):
        counted = run("valgrind", "--tool=callgrind", f"--toggle-collect={function}", *command).stderr
        itrace(function, "--", *command)
        assert functions()[function]["total"] == int(re.search(r"Collected : (\d+)", counted)[1])


def test_annotation():
    itrace("loop", "--", calls(), "loop", 1000)
    annotation = profile("--annotate", "loop")["annotation"]
    assert sum(line["count"] for line in annotation) == functions()["loop"]["self"]
    assert [(line["count"], line["taken"]) for line in annotation if "taken" in line] == [(1001, 1000)]
    text = weft("profile", "--annotate", "loop").stdout
    assert "taken 1,000, not taken 1" in text and "sum = leaf(sum);" in text
    assert "did you mean leaf" in weft("profile", "--annotate", "laef", status=1).stderr


def test_two_calls_part_at_their_branch():
    itrace("classify", "--calls", "2", "--", calls())
    found = diff()
    assert (found["last_common"]["symbol"], found["last_common"]["line"]) == ("classify", PARTING_LINE)
    assert (found["a"]["taken"], found["b"]["taken"]) == (False, True)
    assert {function["symbol"] for function in found["functions"]} == {"classify", "twice", "leaf"}
    assert (
        sum(function["change"] for function in found["functions"])
        == found["b"]["instructions"] - found["a"]["instructions"]
    )
    text = weft("diff").stdout
    assert f"calls.cpp:{PARTING_LINE}" in text and "B takes the branch" in text


def test_two_traces_are_compared_whatever_their_addresses():
    for name, engine, value in [("a", "translate", 50), ("b", "step", 60), ("c", "translate", 5)]:
        itrace("classify", "-o", name, "--", calls(), "classify", value, engine=engine)
    assert diff("a", "b")["same"] and "The paths are the same" in weft("diff", "a", "b").stdout
    assert diff("a", "c")["last_common"]["line"] == PARTING_LINE
    assert "holds one call" in weft("diff", "a", status=1).stderr


def test_a_trace_without_instructions_says_so():
    weft("record", "--", "true")
    for command in (["report", "--instructions"], ["diff"]):
        assert "holds no instructions" in weft(*command, status=1).stderr


def test_the_librarys_example():
    itrace("twice", "--", calls())
    expected = [f"ip={line['ip']} opcode={line['bytes']}" for line in instructions()]
    assert run(program("print_instructions"), "weft.trace").stdout.splitlines() == expected
