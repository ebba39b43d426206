"""Builds programs to trace, and reads instruction traces."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, WEFT, events, require_tool, run, weft

PROGRAMS = SOURCE / "tests/programs"
ENGINES = ["translate", "step"]
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}

each_breakpoint = pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "ptrace"])
needs_perf = pytest.mark.skipif(
    os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
    reason="the kernel refuses perf_event_open to this user",
)


@functools.cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="weft-itrace-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def build(source, *options, compiler="gcc"):
    """Compiles a file, named from tests/programs, once for each set of options."""
    source = PROGRAMS / source
    driver = COMPILERS[compiler][source.suffix == ".cpp"]
    require_tool(driver)
    output = Path(tempfile.mkdtemp(dir=_folder())) / source.stem
    run(driver, "-g", "-w", "-D_GNU_SOURCE", "-pthread", source, "-o", output, *options)
    return output


def itrace(*arguments, engine="translate", **options):
    result = weft("itrace", "--engine", engine, *arguments, **options)
    assert engine == "step" or "single-stepping" not in result.stderr, result.stderr
    return result


def launcher(has_perf):
    """What to put before weft. Without perf, entries are caught with ptrace's own breakpoints."""
    return [] if has_perf else [build("itrace/without_perf.c")]


def attach(pid, *arguments, has_perf=True, **options):
    command = [*launcher(has_perf), WEFT, "itrace", *arguments, "-p", str(pid)]
    tracer = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
    assert "waiting for a call" in tracer.stderr.readline()
    return tracer


def is_traced(pid):
    return any(
        "TracerPid:\t0\n" not in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")
    )


class Server:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = subprocess.Popen([build("itrace/server.c", "-O1")], **pipes)
        assert self.process.stdout.readline() == "ready\n"
        self.pid = self.process.pid

    def ask(self, line):
        self.process.stdin.write(f"{line}\n")
        return self.process.stdout.readline().strip()

    def check_unharmed(self):
        assert self.ask(10) == "45"
        assert "memfd" not in Path(f"/proc/{self.pid}/maps").read_text()
        assert not is_traced(self.pid)


def serving():
    """For a fixture."""
    server = Server()
    yield server
    server.process.stdin.close()
    assert server.process.wait(10) == 0


def instructions(*arguments):
    return [line for line in events("--instructions", *arguments) if "ip" in line]


def path_of(listing):
    """What two runs of a program must have in common, whatever ASLR did."""
    keys = "call", "depth", "module", "symbol", "bytes", "after_gap", "after_signal"
    return [(*map(line.get, keys), line["module"] and line["offset"]) for line in listing]


def accesses_of(listing, *keys):
    return [[tuple(map(access.get, keys)) for access in line.get("memory", [])] for line in listing]


def check_values(listing):
    """Checks that each read of one thread finds what was last seen there. Returns how many bytes it could check."""
    memory = {}
    checked = 0
    for line in listing:
        if line["asm"] == "syscall" and any(
            word in (line["symbol"] or "") for word in ("map", "brk", "advise")
        ):
            memory.clear()
        for access in line.get("memory_before", []) + line.get("memory", []):
            value = int(access["value"], 16).to_bytes(access["size"], "little")
            # An overlapping copy reads what it has just written.
            is_checked = access["access"] == "read" and not line["asm"].startswith("rep movs")
            for address, byte in enumerate(value, int(access["address"], 16)):
                if is_checked and address in memory:
                    assert memory[address] == byte, line
                    checked += 1
                if is_checked or access["access"] == "write":
                    memory[address] = byte
    return checked


def ends(*arguments):
    return [event["fields"]["end"] for event in events("-e", "itrace:call_end", *arguments)]


def profile(*arguments):
    return json.loads(weft("profile", "--json", *arguments).stdout)


def functions(*arguments):
    return {function["symbol"]: function for function in profile(*arguments)["functions"]}


def depths_of(symbol, listing):
    """The depth of each entry into a function."""
    return [line["depth"] for line in listing if line["symbol"] == symbol and line["offset"] == 0]
