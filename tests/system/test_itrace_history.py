"""--memory, --last and --times, crashes, and tracing without a function."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from harness import WEFT, events, weft
from itrace_support import ENGINES, build, check_values, ends, instructions, itrace, serving

each_engine = pytest.mark.parametrize("engine", ENGINES)
server = pytest.fixture(serving)


def trace_accesses(function, engine):
    """Returns the accesses to the program's page, as (kind, offset, bytes)."""
    program = build("itrace/accesses.c", "-O1", "-Wl,-z,now")
    page = int(itrace(function, "--memory", "--", program, function, engine=engine).stdout, 16)
    return [
        (
            f"{access.get('by', '')} {access['access']}".strip(),
            int(access["address"], 16) - page,
            int(access["value"], 16).to_bytes(access["size"], "little"),
        )
        for line in instructions()
        for access in line.get("memory", [])
        if 0 <= int(access["address"], 16) - page < 4096
    ]


def require_cpu(flag):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"the CPU lacks {flag}")


def counting(first, count):
    return bytes(range(first, first + count))


@each_engine
def test_masks_and_gathers_access_their_active_elements(engine):
    require_cpu("avx2")
    assert trace_accesses("masks", engine) == [
        ("read", 4080, counting(240, 8)),
        ("read", 4092, counting(252, 4)),
        ("write", 32, counting(240, 8)),
        ("write", 44, counting(252, 4)),
        *(("read", offset, counting(offset, 4)) for offset in (28, 12, 24)),
        ("write", 0, b"\3\0\0\0\xff\xff\xff\xff"),
        ("write", 12, b"\2\0\0\0"),
        ("read", 64, counting(64, 32)),
    ]


@each_engine
def test_mask_registers_do_so_too(engine):
    require_cpu("avx512bw")
    assert trace_accesses("mask_registers", engine) == [
        ("read", 4080, counting(240, 8)),
        ("read", 4092, counting(252, 4)),
        ("write", 4092, counting(240, 2)),
        ("write", 4095, counting(243, 1)),
        ("write", 32, counting(240, 8) + counting(252, 4)),
        *(("write", offset, counting(first, 4)) for offset, first in ((28, 240), (12, 244), (24, 252))),
    ]


@each_engine
def test_what_system_calls_write(engine):
    writes = [access[1:] for access in trace_accesses("system_calls", engine) if access[0] == "kernel write"]
    assert writes[:-1] == [(70, b"\1\0"), (0, b"abc"), (8, b"de"), (16, b"f"), (24, b"ghij")]
    assert (writes[-1][0], len(writes[-1][1])) == (128, 144)
    assert "kernel write 3 at 0x" in weft("report", "--instructions").stdout


def test_values_are_right_wherever_a_signal_lands():
    program = build("itrace/accesses.c", "-O1", "-Wl,-z,now")
    itrace("interrupted", "--memory", "--last", 40_000, "--", program, "interrupted")
    assert check_values(instructions()) > 100_000


def test_a_whole_program_reads_what_was_written():
    itrace("--memory", "--", build("hazards/signals.c", "-O2", "-static"))
    listing = instructions()
    assert listing[0]["symbol"] == "_start" and check_values(listing) > 5000
    assert all(line["memory_before"][0]["by"] == "kernel" for line in listing if "after_signal" in line)


@each_engine
def test_threads_each_see_their_own_count(engine):
    program = build("itrace/accesses.c", "-O1", "-Wl,-z,now")
    itrace("count", "--calls", "all", "--memory", "--", program, "threads", engine=engine)
    added = [line["memory"] for line in instructions() if line["asm"].startswith("lock xadd")]
    values = sorted((int(read["value"], 16), int(write["value"], 16)) for read, write in added)
    assert values == [(count, count + 1) for count in range(600)]


@each_engine
@pytest.mark.parametrize(
    ("way", "last", "name", "address"),
    [
        ("store", "add dword ptr [rax+0x8], 0x1", "SIGSEGV", "0x18"),
        ("divide", "div ecx", "SIGFPE", "ip"),
        ("undefined", "ud2", "SIGILL", "ip"),
        ("return", "ret", "SIGSEGV", None),
        ("call", "call rax", "SIGSEGV", None),
        ("wild", "ret", "SIGSEGV", "0x4141"),
        ("abort", "syscall", "SIGABRT", None),
    ],
)
def test_a_crash_ends_with_its_instruction(way, last, name, address, engine):
    command = ["--", build("itrace/dies.c", "-O0", "-static"), way]
    options = ["--memory"] if len(way) % 2 else []
    result = itrace("traced", *options, *command, engine=engine, status=128 + getattr(signal, name))
    *earlier, line = instructions()
    assert f"crashed with {name}" in result.stderr and ends() == ["crashed"]
    assert (line["asm"], line["fault"]["signal"]) == (last, name) and earlier[-1]["ip"] != line["ip"]
    assert line["fault"].get("address") == (line["ip"] if address == "ip" else address)
    assert f"-- killed by {name}" in weft("report", "--instructions").stdout


@each_engine
def test_a_faulting_rep_has_the_part_that_it_did(engine):
    itrace(
        "traced",
        "--memory",
        "--",
        build("itrace/dies.c", "-O0", "-static"),
        "fill",
        engine=engine,
        status=139,
    )
    line = instructions()[-1]
    assert [(access["size"], access["value"]) for access in line["memory"]] == [(6, "0x70707070707")]
    assert int(line["fault"]["address"], 16) == int(line["memory"][0]["address"], 16) + 6


@each_engine
def test_a_rep_that_signals_interrupt_writes_each_byte_once(engine):
    program = build("itrace/long_fill.c", "-O1", "-static")
    begin = end = int(itrace("fill", "--memory", "--", program, engine=engine).stdout, 16)
    listing = events("--instructions")
    for access in (
        each for line in listing for key in ("memory_before", "memory") for each in line.get(key, [])
    ):
        if 0 <= int(access["address"], 16) - begin < 64 << 20:
            assert int(access["address"], 16) == end
            assert access.get("value", "0x4030201").endswith("4030201")
            end += access["size"]
    assert end - begin == 64 << 20
    assert [line.get("asm") for line in listing].count("rep stosd") == 1


@pytest.mark.parametrize("options", [["--memory"], ["--memory", "--times"]], ids="".join)
def test_copies_keep_their_bytes_across_full_logs_and_signals(options):
    program = build("itrace/many_copies.c", "-O1", "-static")
    starts = [int(word, 16) for word in itrace("copy", *options, "--", program).stdout.split()]
    seen = {"read": b"", "write": b""}
    for line in events("--instructions"):
        for access in line.get("memory_before", []) + line.get("memory", []):
            offset = int(access["address"], 16) - starts[access["access"] == "write"]
            if 0 <= offset < 4 << 20:
                assert offset == len(seen[access["access"]])
                seen[access["access"]] += int(access["value"], 16).to_bytes(access["size"], "little")
    assert seen["read"] == seen["write"] == (bytes(range(251)) * 17_000)[: 4 << 20]


def test_a_copy_may_overwrite_itself():
    program = build("itrace/odd_copies.c", "-O1", "-static")
    assert itrace("overwrite", "--memory", "--", program).stdout == "1\n"


def test_a_copy_beyond_the_limit_leaves_no_accesses():
    itrace("copy", "--memory", "--max-instructions", 3, "--", build("itrace/odd_copies.c", "-O1", "-static"))
    listing = weft("report", "--instructions").stdout
    assert "ecx" in listing and "70000" not in listing


def test_the_last_instructions_are_the_end_of_the_whole():
    command = ["--memory", "--", "setarch", "-R", build("itrace/naps.c", "-O0", "-static"), "long"]

    def tail(count, *options):
        itrace("handle", *options, *command)
        total = json.loads(weft("info", "--json").stdout)["instructions"]
        lines = instructions("--range", f"{total - count}:{total}")
        callers = lines[0].pop("callers", [])
        # A local's name needs its frame, which may have been set up before the history begins.
        for line in lines:
            for access in line.get("memory", []):
                access.pop("variable", None)
        return total, callers, [{**line, "index": 0, "tid": 0} for line in lines]

    total, _, whole = tail(500)
    assert total > 3_000_000
    for count in (1, 37, 499, 3_000_000):
        kept, callers, lines = tail(min(count, 500), "--last", count)
        assert kept == count and lines == whole[-count:]
        if count <= 500:
            assert [caller["symbol"] for caller in callers] == (["handle"] + ["fibonacci"] * 30)[
                : lines[0]["depth"]
            ]


def test_a_threads_calls_share_its_history():
    program = build("itrace/naps.c", "-O0", "-static")
    itrace("handle", "--calls", 3, "--", program)
    each = len(instructions("--call", 1))
    itrace("handle", "--calls", 3, "--last", each + 10, "--", program)
    assert [line["call"] for line in instructions()] == [2] * 10 + [3] * each


@each_engine
def test_times_show_a_sleep_and_not_the_tracer(engine):
    itrace("handle", "--skip", 3, "--times", "--", build("itrace/naps.c", "-O0", "-static"), engine=engine)
    listing = instructions()
    assert all(("net_ns" in line) == line["asm"].startswith(("call", "ret")) for line in listing)
    times = [line["net_ns"] for line in listing if "net_ns" in line]
    begin, end = (line["net_ns"] for line in listing if line["symbol"] == "nap" and "net_ns" in line)
    span = [event["ts"] for event in events("-e", "itrace:*")]
    assert times == sorted(times) and end - begin >= 299e6 and times[-1] < span[1] - span[0]


def test_only_slow_calls_are_kept():
    program = build("itrace/naps.c", "-O0", "-static")
    itrace("handle", "--keep-slower-than", "290ms", "--last", 50, "--", program)
    assert [line["call"] for line in instructions()] == [4] * 50 and ends() == ["returned"] * 5


def test_threads_and_children_are_traced_without_a_function():
    program = build("itrace/accesses.c", "-O1", "-Wl,-z,now")
    itrace("--last", 2000, "--", "sh", "-c", f"{program} threads; exit 3", status=3)
    assert sorted(ends()) == ["exited"] * 4 + ["replaced"]
    assert len({line["tid"] for line in instructions()}) == 4


def test_ctrl_c_writes_the_history_of_a_running_process(server):
    command = [WEFT, "itrace", "--memory", "--last", "1000", "-p", str(server.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        assert "tracing every thread" in tracer.stderr.readline()
        assert server.ask(100_000) == "4999950000"
        tracer.send_signal(signal.SIGINT)
        assert tracer.wait(30) == 0
    assert set(ends()) == {"interrupted"}
    assert len([line for line in instructions() if line["tid"] == server.pid]) == 1000
    server.check_unharmed()


def test_choosing_calls_needs_a_function():
    assert "name the function" in weft("itrace", "--calls", 2, "--", "true", status=125).stderr
