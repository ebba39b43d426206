"""Compares what weft reads in a trace.dat with what trace-cmd and its library read."""

import json
import re
from pathlib import Path

from harness import events, program, require_tool, run, skip_outside_ci

LINE = re.compile(r"^(?: *\S+: )? *(.*?)-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+): *", re.MULTILINE)


def matches(value, is_signed, data, order):
    """Whether a value of weft's is what these bytes hold."""
    if isinstance(value, int):
        return value == int.from_bytes(data, order, signed=is_signed and value < 0) and (
            not is_signed or value < 1 << (8 * len(data) - 1)
        )
    if isinstance(value, str):
        return value == data.split(b"\0")[0].decode(errors="replace")
    for size in (1, 2, 4, 8):
        numbers = [int.from_bytes(data[at : at + size], order) for at in range(0, len(data) - size + 1, size)]
        if numbers == [item % (1 << 8 * size) for item in value]:
            return True
    return False


def in_order(found):
    return sorted(found, key=lambda event: (event["cpu"], event["ts"], event["event"].split(":")[-1]))


def check_fields(path):
    """Every record's time, CPU, thread, name and fields. Returns libtracecmd's records."""
    oracle = program("tracecmd_fields")
    if not oracle.exists():
        skip_outside_ci("libtracecmd-dev is not installed")
    theirs = [json.loads(line) for line in run(oracle, path).stdout.splitlines() if line.startswith("{")]
    with Path(path).open("rb") as file:
        order = "big" if file.read(13)[12] else "little"
    for ours, record in zip(in_order(events(path)), in_order(theirs), strict=True):
        assert all(ours[key] == record[key] for key in ("ts", "cpu", "tid", "event")), (ours, record)
        assert list(ours["fields"]) == [name for name, _, _ in record["fields"]]
        for name, is_signed, digits in record["fields"]:
            value = ours["fields"][name]
            if record["event"] == "ftrace:kernel_stack" and name == "caller":
                value = value[:8]  # libtracecmd goes by the declared length.
            assert matches(value, is_signed, bytes.fromhex(digits), order), (ours, name, digits)
    return theirs


def message_pairs(path):
    """Each event of weft's, with what `trace-cmd report -N` says of it."""
    require_tool("trace-cmd")
    text = run("trace-cmd", "report", "-N", "-t", "-i", path).stdout
    text = re.sub(r"^.*CPU:\d+ \[.*EVENTS DROPPED\]\n", "", text, flags=re.MULTILINE)
    parts = LINE.split(text)[1:]
    theirs = [
        {"comm": comm, "cpu": int(cpu), "ts": int(seconds + fraction), "event": name, "message": message}
        for comm, _, cpu, seconds, fraction, name, message in zip(*[iter(parts)] * 7, strict=True)
    ]
    return list(zip(in_order(events(path)), in_order(theirs), strict=True))


def check_messages(path):
    pairs = message_pairs(path)
    assert pairs
    for ours, theirs in pairs:
        if theirs["message"].startswith("[FAILED") and "\t" in ours["message"]:
            continue  # trace-cmd gives up on a format with a tab in it.
        assert ours["message"].lstrip(" ") == theirs["message"].rstrip("\n"), ours
        assert (ours["comm"] or "<...>") == theirs["comm"]
