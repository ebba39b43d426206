"""For the tests of tracepoints and of the recorder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, WEFT, events, program, require_tool, run, weft

PROGRAMS = SOURCE / "tests/programs/tracepoints"
LINKING = [f"-I{SOURCE}/include", BUILD / "lib/libweft-trace.a"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
AS_NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user and making namespaces need root")


def compile_program(compiler, *arguments, output="program"):
    require_tool(compiler)
    run(compiler, *arguments, *LINKING, "-o", output)
    return Path(output).resolve()


def record_hazard(*arguments, options=(), **settings):
    """Returns how many events the program says that it emitted."""
    return int(weft("record", *options, "--", program("hazards"), *arguments, **settings).stdout.split()[-1])


def names_and_fields(*arguments):
    return [(event["event"], event["fields"]) for event in events(*arguments)]


def sequences(*arguments):
    return [event["fields"]["sequence"] for event in events(*arguments) if event["event"] == "test:tick"]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes, which is killed at the end if it still runs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in command], text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def tell(puppet, *orders):
    for order in orders:
        puppet.stdin.write(order + "\n")
        puppet.stdin.flush()
        assert puppet.stdout.readline() == "done\n"


@contextlib.contextmanager
def public_folder(*programs):
    """A folder that anybody can use, with copies of weft and the programs named."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        for path in (WEFT, *map(program, programs)):
            shutil.copy(path, folder)
        yield Path(folder)
