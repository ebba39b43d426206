"""weft convert as a user meets it, and recording to a trace.dat."""

import os
import re
import resource
import signal
import struct
from pathlib import Path

import ctf_traces
import pytest
from convert_support import STACK_RECORDS, contents, convert, span_trace
from harness import WEFT, events, info, program, require_tool, run, weft
from itrace_support import build, functions, itrace, profile
from stack_support import SUBJECT, require_kernel_events
from tracedat_writer import Dat, format_text, ticks
from tracepoint_support import started, wait_until


def trace_cmd(*arguments):
    require_tool("trace-cmd")
    return run("trace-cmd", *arguments).stdout


def plain_events(*arguments):
    return [event for event in events(*arguments) if event["event"] not in STACK_RECORDS]


def test_usage():
    ticks()[0].write()
    for arguments, words in [
        ([], "say where"),
        (["-o", "x.xyz"], "give --to"),
        (["-o", "x", "--to", "json"], "not a format"),
        (["-o", "-", "--to", "ctf"], "is a folder"),
    ]:
        assert words in weft("convert", "trace.dat", *arguments, status=2).stderr
    assert "make the folder" in convert("trace.dat", "absent/x.dat", status=1)
    assert "no stacks" in convert("trace.dat", "x.folded", status=1)
    assert "no instructions" in convert("trace.dat", "callgrind.out", status=1)
    for name in ("x.dat", "x.ctf", "x.pftrace"):
        assert "no instructions" in convert("trace.dat", "--call", 1, name, status=1)
    assert os.listdir() == ["trace.dat"]
    convert("trace.dat", "--to", "tracedat", "named.ctf")
    assert info("named.ctf")["traces"][0]["format"] == "trace.dat 7"
    assert "zstd" in trace_cmd("dump", "--summary", "-i", "named.ctf")


def test_inputs_and_strangers_are_never_replaced():
    before = Path(ticks()[0].write()).read_bytes()
    os.link("trace.dat", "hard.dat")
    os.symlink("trace.dat", "soft.dat")
    for name in ("trace.dat", "hard.dat", "soft.dat"):
        assert "replace the input" in convert("trace.dat", name, status=1)
    assert Path("trace.dat").read_bytes() == before

    os.mkdir("out")
    convert("trace.dat", "out")
    convert("trace.dat", "out/")
    assert "replace the input" in convert("out", "out/", status=1)
    assert "replace the input" in convert("out.old", "out", status=1)
    assert "inside the input" in convert("out", "out/x.dat", status=1)
    Path("out/notes.txt").touch()
    assert "weft did not write" in convert("trace.dat", "out", status=1)


@pytest.mark.parametrize("name", ["x.dat", "x.ctf", "x.pftrace"])
def test_a_failure_leaves_the_earlier_output(name):
    ticks({0: 10})[0].write("small.dat")
    ticks({0: 5000})[0].write()
    convert("small.dat", name)
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    said = convert(
        "trace.dat",
        name,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert "File too large" in said
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == files


def test_an_incomplete_trace_stays_so():
    weft("record", "--", program("shop"))
    os.remove("weft.trace/weft/complete")
    for source, name in [("weft.trace", "x.dat"), ("x.dat", "x.ctf")]:
        convert(source, name)
        assert "converted from a damaged or incomplete" in weft("info", "--strict", name, status=1).stderr


def test_one_signal_ends_a_conversion_into_a_full_pipe():
    span_trace("spans", [(time, 1, "a=", time) for time in range(100_000)])
    os.mkfifo("pipe")
    with (
        started(WEFT, "convert", "spans", "--to", "perfetto", "-o", "pipe") as converter,
        open("pipe", "rb") as pipe,
    ):
        pipe.read(1)
        converter.terminate()
        assert converter.wait(60) == -signal.SIGTERM


def test_an_interruption_leaves_nothing():
    """A full pipe holds weft at its warning about the cut, while its output is half written."""
    data = Path(ticks({0: 9000}, version=6)[0].write()).read_bytes()
    Path("trace.dat").write_bytes(data[:-8192] + b"\xff" * 4096 + data[-4096:])
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    while True:
        try:
            os.write(writer, bytes(4096))
        except BlockingIOError:
            break
    os.set_blocking(writer, True)
    with started(
        "sh", "-c", f'exec "$0" convert trace.dat -o x.ctf 2>/proc/self/fd/{writer}', WEFT, pass_fds=[writer]
    ) as process:
        os.close(writer)
        wait_until(lambda: list(Path().glob(".weft-*/*/events*")))
        process.terminate()
        with open(reader, "rb") as pipe:
            pipe.read()
        assert process.wait() == -signal.SIGTERM
    assert os.listdir() == ["trace.dat"]


@pytest.mark.parametrize("name", ["x.dat", "x.ctf"])
def test_merging_and_selecting(name):
    ticks()[0].write("a.dat")
    span_trace("b", [(10**12 + 500 * number, 7, "note.", number) for number in range(100)])
    for selection in (
        [],
        ["--cpu", "2", "--begin", "+5us"],
        ["-e", "tick", "--filter", "number > 250", "-e", "note"],
        ["-p", "1"],
        ["-p", "2"],
    ):
        arguments = ["a.dat", "b", "--offset", "b=-3us", *selection]
        convert(*arguments, name)
        assert contents("--strict", name) == contents(*arguments)
    assert (
        trace_cmd("report", name) == "cpus=1\n"
        if name.endswith("dat")
        else run("babeltrace2", name).stdout == ""
    )


@pytest.mark.parametrize(
    ("selection", "times"),
    [
        (["--begin", "45ns", "--end", "55ns"], [10, 30, 40, 50, 60, 70, 90]),
        (["--begin", "65ns", "--end", "66ns"], [10, 30, 70, 90]),
        (["-p", "2"], [30, 70]),
        (["--filter", "id == 17"], [40, 60]),
        (["--begin", "91ns"], [95, 96]),
    ],
)
def test_spans_that_straddle_a_cut_stay_whole(selection, times):
    script = [
        (10, 1, "outer[", 0),
        (20, 1, "inner[", 16),
        (25, 1, "inner]", 0),
        (30, 1, "job<", 5),
        (40, 1, "inner[", 17),
    ]
    script += [
        (50, 1, "note.", 0),
        (60, 1, "inner]", 0),
        (70, 2, "job>", 5),
        (80, 1, "note.", 0),
        (90, 1, "outer]", 0),
    ]
    span_trace("spans", [*script, (95, 1, "inner[", 18), (96, 1, "inner]", 0)])
    convert("spans", *selection, "x.dat")
    assert [event["ts"] for event in events("x.dat")] == times


def test_what_does_not_fit_is_reported():
    body = "stream { }; event { name = e; fields := struct { string text; u32 after; }; };"
    ctf_traces.write(
        "long",
        ctf_traces.tsdl(body),
        b"".join(b"x" * size + struct.pack("<BI", 0, size) for size in (60_000, 70_000, 600_000)),
    )
    said = convert("long", "x.dat")
    assert "2 events: values are cut short" in said and "3 events: no time is known" in said
    assert [
        (len(event["fields"]["text"]) // 1000, event["fields"]["after"]) for event in events("x.dat")
    ] == [(60, 60_000), (65, 70_000), (65, 600_000)]
    assert "after=600000" in trace_cmd("report", "x.dat")
    assert "1 event: larger than 512" in convert("long", "x.ctf")
    assert (info("x.ctf")["events"], info("x.ctf")["lost"]) == (2, 1)


def test_trace_cmd_shows_every_loss():
    packets = [
        ctf_traces.packet(0, [10, 20]),
        ctf_traces.packet(1, [30], discarded=5),
        ctf_traces.packet(4, [50], discarded=5),
    ]
    empty = bytearray(ctf_traces.packet(5, [60], discarded=12))
    struct.pack_into("<I", empty, 32, (len(empty) - 9) * 8)
    ctf_traces.write("lossy", ctf_traces.PACKETS, b"".join([*packets, empty]))
    convert("lossy", "x.dat")
    assert re.findall(r"\[(\d*) ?EVENTS DROPPED", trace_cmd("report", "x.dat")) == ["5", "", "7"]
    assert (info("x.dat")["events"], info("x.dat")["lost"]) == (4, 12)
    convert("lossy", "x.ctf")
    assert info("x.ctf")["losses"] == info("lossy")["losses"]


def test_trace_cmd_prints_a_programs_values():
    weft("record", "--", program("shop"))
    convert("weft.trace", "x.dat")
    assert contents("x.dat") == contents("weft.trace")
    orders = events("-e", "shop:order")
    lines = re.findall(
        r"-(\d+) +\[(\d+)\] +(\d+)\.(\d+): order: +id=(\d+) item=(.*) price=(\S+) tags=",
        trace_cmd("report", "-t", "x.dat"),
    )
    assert len(orders) > 0 and sorted(
        (int(tid), int(cpu), int(seconds + rest), int(number), item, float(price))
        for tid, cpu, seconds, rest, number, item, price in lines
    ) == sorted(
        (event["tid"], event["cpu"], event["ts"], *map(event["fields"].get, ("id", "item", "price")))
        for event in orders
    )


@pytest.mark.parametrize(
    ("event", "command", "frame"),
    [("sys_enter_lseek", [SUBJECT, "deep", 20], "main"), ("sched_switch", ["sleep", 0.05], "schedule")],
)
def test_kernel_events_and_stacks(event, command, frame):
    require_kernel_events()
    options = [
        "-e",
        event,
        "--buffer",
        "4M",
        "--context",
        "callstack-user,callstack-kernel,preemptible",
    ]
    weft("record", *options, "--", *command)
    convert("weft.trace", "x.dat")
    convert("x.dat", "x.ctf")
    original = events()
    assert plain_events("x.dat") == original and events("x.ctf") == original
    text = trace_cmd("report", "x.dat")
    for context in (one["context"] for one in original):
        for key in context.keys() & {"callstack_user", "callstack_kernel"}:
            assert re.search("".join(rf"=> .* \({one['ip'][2:]}\)\n" for one in context[key]), text)
    assert f"=> {frame} (" in text
    raw = trace_cmd("report", "-N", "x.dat")
    assert all(one.get("message", "") in raw for one in original)


@pytest.mark.parametrize("first", ["user_stack", "power", "kmem_free"])
def test_trace_cmd_takes_no_event_for_blktrace(first):
    # Which of two events with one id it finds depends on how many others there are.
    for count in range(2, 9):
        names = [first, *(f"later{index}" for index in range(1, count))]
        formats = [
            format_text(name, 20 + 2 * index, [("int a", 4)], '"a=%d", REC->a')
            for index, name in enumerate(names)
        ]
        dat = Dat(formats={"ftrace": formats[:1], "test": formats[1:]})
        records = [dat.record(20 + 2 * index, struct.pack("<i", 7)) for index in range(count)]
        dat.instances[""] = {0: [dat.page(1000, b"".join(dat.entry(1, record) for record in records))]}
        convert(dat.write(), "x.dat")
        assert re.findall(r": (\w+): +a=7", trace_cmd("report", "-N", "x.dat")) == names


def test_folded_stacks_add_up():
    weft("record", "--context", "callstack-user", "--", program("shop"))
    expected = {}
    for event in events("-e", "shop:order"):
        names = ";".join(frame["symbol"] or "?" for frame in reversed(event["context"]["callstack_user"]))
        expected[names] = expected.get(names, 0) + 1
    lines = weft("convert", "-e", "shop:order", "--to", "folded", "-o", "-").stdout.splitlines()
    lines = [re.sub(r"[^;]+\+0x\w+", "?", line) for line in lines]
    assert expected and sorted(lines) == sorted(f"{names} {count}" for names, count in expected.items())


def test_instructions_as_callgrind_and_folded():
    require_tool("callgrind_annotate")
    itrace("main", "--", build("itrace/calls.cpp", "-fno-builtin"))
    convert("weft.trace", "callgrind.out")
    expected = functions()
    for key, inclusive in (("self", "no"), ("total", "yes")):
        result = run(
            "callgrind_annotate", "--threshold=100", "--auto=no", f"--inclusive={inclusive}", "callgrind.out"
        )
        assert result.stderr == ""
        assert f"{profile()['instructions']:,} (100.0%)  PROGRAM TOTALS" in result.stdout
        for name in ("main", "twice", "leaf"):
            assert re.search(
                rf"^ *{expected[name][key]:,} .*calls.cpp:{name} ", result.stdout, re.MULTILINE
            ), name
    assert re.search(
        r"^ *\d+ .*KEPT int leaf",
        run("callgrind_annotate", "--auto=yes", "--threshold=100", "callgrind.out").stdout,
        re.MULTILINE,
    )

    convert("weft.trace", "x.folded")
    weights = dict(line.rsplit(" ", 1) for line in Path("x.folded").read_text().splitlines())
    assert sum(map(int, weights.values())) == profile()["instructions"] and any(
        chain.startswith("main;") and chain.endswith(";twice;leaf") for chain in weights
    )
    assert "instructions: left out" in convert("weft.trace", "x.dat")
    convert("weft.trace", "x.ctf")
    assert profile("x.ctf") == profile()


def test_recording_to_tracedat():
    for _ in range(3):
        result = weft("record", "-o", "x.dat", "--live", "--", program("shop"))
    assert "in x.dat; next: weft report x.dat" in result.stderr
    assert sorted(os.listdir()) == ["x.dat", "x.dat.old"]
    orders = info("x.dat")["counts"]["shop:order"]
    assert trace_cmd("report", "x.dat").count(": order: ") == result.stdout.count(": shop:order: ") == orders
    weft("record", "-o", "x.dat", "--", "sh", "-c", "exit 3", status=3)
    weft("record", "-o", "x.dat", "--", "./absent", status=127)
    assert (info("x.dat")["events"], info("x.dat.old")["counts"]["shop:order"]) == (0, orders)

    Path("notes.dat").write_text("mine")
    assert "not a trace.dat" in weft("record", "-o", "notes.dat", "--", "touch", "ran", status=125).stderr
    assert (
        "cannot hold instructions"
        in weft("itrace", "main", "-o", "y.dat", "--", "touch", "ran", status=125).stderr
    )
    assert sorted(os.listdir()) == ["notes.dat", "x.dat", "x.dat.old"]
