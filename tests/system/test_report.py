"""What `weft report` and `weft info` print, their options and their exit statuses."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import subprocess

import pytest
from ctf_traces import PACKETS, packet, tsdl, write
from harness import SOURCE, WEFT, events, info, program, run, weft


@pytest.fixture
def ticks():
    trace = write("weft.trace", PACKETS, packet(0, [1000, 2000]) + packet(1, [2_000_000_005], discarded=3))
    (trace / "other").write_bytes(packet(0, [1500], stream=12))
    return trace


def times(*options):
    return [event["ts"] for event in events(*options)]


def test_text_jsonl_and_csv(ticks):
    assert weft("report").stdout.splitlines() == [
        "[000]      0.000001000: app:tick: n=0",
        "[012]      0.000001500: app:tick: n=0",
        "[000]      0.000002000: app:tick: n=1",
        "[000]      0.000002000: LOST 3 events within 2.00 s",
        "[000]      2.000000005: app:tick: n=0",
    ]
    unknown = {"pid": None, "tid": None, "comm": None, "context": {}}
    assert events()[1] == {"ts": 1500, "event": "app:tick", "cpu": 12, "fields": {"n": 0}, **unknown}
    assert [line.get("lost") for line in events("--losses")] == [None, None, None, 3, None]
    assert "lost 3 events" in weft("report", "--format=jsonl").stderr
    assert weft("report", "--format=csv", "-n1").stdout.splitlines()[1] == '1000,app:tick,0,,,,"{""n"":0}",{}'
    table = weft("report", "--format=csv", "--fields=n", "-n1").stdout
    assert table == "ts,event,cpu,pid,tid,comm,n\n1000,app:tick,0,,,,0\n"


def test_info(ticks):
    expected = {"events": 4, "lost": 3, "complete": True, "first_ns": 1000, "last_ns": 2_000_000_005}
    assert info().items() >= {**expected, "counts": {"app:tick": 4}, "instructions": 0}.items()
    assert info("--fields", "--cpu=12")["fields"] == {"app:tick": {"n": "u8"}}
    assert "3 events from 0.000002000 to 2.000000005 on CPU 0" in weft("info").stdout


def test_selection(ticks):
    assert times("--cpu=3-20") == [1500]
    assert times("-e", "tick", "--filter", "n == 1 || cpu == 12") == [1500, 2000]
    assert times("--begin=+500ns", "--end=2.000000004") == [1500, 2000]
    assert times("--reverse", "--limit=2") == [2_000_000_005, 2000]
    assert "no event matches" in weft("report", "--pid=1").stderr


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["missing"], 1, "cannot open the trace 'missing'"),
        (["weft.trace/stream"], 1, "weft.trace/stream"),
        (["-e", "app:tock"], 1, "did you mean app:tick?"),
        (["--filter", "cpuu == 1"], 1, "did you mean cpu"),
        (["--offset", "elsewhere=1s"], 1, "not among the traces"),
        (["--filter", "n = 1"], 2, "expected one of =="),
        (["--follow"], 1, "only weft's own traces"),
        (["--format=xml"], 2, "choose text, jsonl or csv"),
        (["--cpu=3-1"], 2, "not a list of CPUs"),
        (["--begin=soon"], 2, "not a time"),
        (["--begin=2", "--end=1"], 2, "--end is before --begin"),
        (["--fields=n"], 2, "needs --format csv"),
    ],
)
def test_mistakes(ticks, options, status, words):
    result = weft("report", *options, status=status)
    assert words in result.stderr
    assert result.stdout == ""


def test_a_cut_trace_gives_what_is_sound(ticks):
    os.truncate(ticks / "stream", 55)
    assert times() == [1000, 1500]
    assert (
        "weft.trace/stream, offset 51: the file is cut short" in weft("report", "--strict", status=1).stderr
    )
    assert not info()["complete"]


def test_numbers_of_every_length():
    numbers = [base**power + step for base in (10, 16) for power in range(16) for step in (-1, 0)]
    numbers += [10**16, 10**19, 2**63, 2**64 - 1, 0x0123456789ABCDEF]
    members = "u64 u; integer { size = 64; signed = 1; } s; integer { size = 64; base = 16; } x;"
    data = b"".join(struct.pack("<Q", number) * 3 for number in numbers)
    trace = write("t", tsdl(f"event {{ name = e; fields := struct {{ {members} }}; }};"), data)
    expected = [f"e: u={n} s={n - (n >> 63 << 64)} x={n:#x}" for n in numbers]
    assert weft("report", trace).stdout.splitlines() == expected


def test_binary_and_octal():
    members = "integer { size = 8; base = 2; } b; integer { size = 8; base = 8; signed = 1; } o;"
    trace = write("t", tsdl(f"event {{ name = e; fields := struct {{ {members} }}; }};"), b"\x05\xff\0\0")
    assert weft("report", trace).stdout == "e: b=0b101 o=0377\ne: b=0b0 o=0\n"


def test_text_from_a_trace_stays_text():
    texts = [
        "=1+1",
        " @SUM(A1)",
        "-2",
        '"a",b;c\\',
        "one\ntwo\r\t",
        "\x1b[2J\x7f\x9b\u202e",
        "plain é 😀 text",
    ]
    texts += ["x" * length + '\x1f"' for length in range(18)]
    data = b"".join(text.encode() + b"\0" for text in texts) + b"\xff\xc0\x80\xed\xa0\0"
    trace = write("t", tsdl(r'event { name = "=\x1b]0;"; fields := struct { string s; }; };'), data)

    def output(*options):
        text = subprocess.run([WEFT, *options, trace], capture_output=True, check=True).stdout.decode()
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
        return text

    assert len(output("report").splitlines()) == len(texts) + 1
    assert "=\\x1b]0;" in output("info")
    assert json.loads(output("info", "--json"))["counts"] == {"=\x1b]0;": len(texts) + 1}
    lines = output("report", "--format=jsonl").splitlines()
    assert [json.loads(line)["fields"]["s"] for line in lines] == [*texts, "\ufffd" * 5]
    rows = list(csv.reader(io.StringIO(output("report", "--format=csv", "--fields=s"))))[1:]
    assert [row[6] for row in rows[:4]] == ["'=1+1", "' @SUM(A1)", "'-2", texts[3]]
    assert {(len(row), row[1]) for row in rows} == {(7, "'=\\x1b]0;")}


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_only_on_a_terminal_that_wants_it(ticks, no_colour):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run([WEFT, "report"], stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"app:tick" in shown
    assert (b"\x1b[" in shown) == (not no_colour)


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(ticks):
    reading, writing = os.pipe()
    os.close(reading)
    closed = subprocess.run([WEFT, "report"], stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (closed.returncode, closed.stderr) == (0, b"")
    with open("/dev/full", "wb") as device:
        full = subprocess.run([WEFT, "report"], stdout=device, stderr=subprocess.PIPE, check=False)
    assert full.returncode == 1
    assert b"No space left" in full.stderr


def test_following_prints_events_before_the_recording_ends():
    trace = write("t", PACKETS + b"env { weft_layout = 1; };", packet(0, [10, 30]))
    (trace / "weft").mkdir()
    (trace / "weft/written_until").write_text(f"{20:020}\n")
    lock = os.open(trace, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    command = [WEFT, "report", "--follow", "--strict", "--format=jsonl", trace]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["ts"] == 10
            with open(trace / "stream", "ab") as stream:
                stream.write(packet(1, [40]))
            (trace / "weft/overwritten").write_text("user 7 5\nkernel 2 9\n")
            (trace / "weft/complete").touch()
        finally:
            os.close(lock)
        assert [json.loads(line)["ts"] for line in follower.stdout] == [30, 40]
    assert follower.returncode == 0
    assert info(trace)["overwritten"] == 9
    assert "7 events of user, overwritten by design" in weft("info", trace).stdout


def test_the_manual_shows_the_examples_as_they_are_compiled():
    manual = (SOURCE / "docs/library.md").read_text()
    shown = re.findall(r"```(?:c|cpp)\n(.*?)```", manual, re.DOTALL)
    sources = [path for folder in ("reading", "analyses") for path in SOURCE.glob(f"examples/{folder}/*.c*")]
    assert shown and set(shown) <= {path.read_text() for path in sources}
    for path in sources:
        assert path.read_text() in shown or f"(../{path.relative_to(SOURCE)})" in manual


@pytest.mark.parametrize("name", ["count_switches", "count_switches_c"])
def test_the_examples_run(name):
    body = 'event { name = "sched:sched_switch"; fields := struct { u8 next_pid; }; };'
    assert run(program(name), write("t", tsdl(body), bytes([0, 7, 0]))).stdout == "3 switches, 2 to idle\n"
    assert "cannot open" in run(program(name), "missing", status=1).stderr


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
def test_the_examples_agree_with_libtracecmd():
    files = [
        f"{os.environ['WEFT_CORPUS']}/tracedat/{name}.dat" for name in ("guest-v6", "lisa-arm64-sched-load")
    ]
    expected = run(program("count_switches_tracecmd"), *files).stdout
    assert not expected.startswith("0 ")
    for name in ("count_switches", "count_switches_c"):
        assert run(program(name), *files).stdout == expected


def test_a_file_of_another_kind_gets_a_remedy():
    with open("file", "wb"):
        pass
    assert "name a trace.dat" in weft("report", "file", status=1).stderr
