"""What a killed weft leaves beside its output goes with the next run, and what a running one uses does not."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from harness import WEFT, info, program, weft
from tracepoint_support import started, wait_until

NEXT_RUNS = {
    "convert to CTF": ["convert", "small", "-o", "out/next.ctf"],
    "convert to a file": ["convert", "small", "-o", "out/next.dat"],
    "record": ["record", "-o", "out/next", "--", "true"],
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("scratch") / "large"
    weft("record", "-o", path, "--blocking", "--", program("hazards"), "plain", 3_000_000)
    return path


@pytest.fixture(autouse=True)
def small(in_scratch_folder):
    os.mkdir("out")
    weft("record", "-o", "small", "--", program("hazards"), "plain", 3)


def hidden():
    return [name for name in os.listdir("out") if name.startswith(".")]


@contextlib.contextmanager
def stopped_conversion(trace):
    """A conversion that is held in the middle of its work."""
    with started(WEFT, "convert", trace, "-o", "out/large.ctf") as converter:
        wait_until(lambda: list(Path("out").glob(".*/*/metadata")))
        converter.send_signal(signal.SIGSTOP)
        yield converter


@pytest.mark.parametrize("run", NEXT_RUNS)
def test_the_next_run_removes_what_a_killed_one_left(large, run):
    with stopped_conversion(large):
        pass
    assert len(hidden()) == 1
    weft(*NEXT_RUNS[run])
    assert hidden() == []


def test_a_running_conversion_is_left_alone(large):
    with stopped_conversion(large) as converter:
        for arguments in NEXT_RUNS.values():
            weft(*arguments)
        assert len(hidden()) == 1
        converter.send_signal(signal.SIGCONT)
        assert converter.wait() == 0
    assert hidden() == [] and info("--strict", "out/large.ctf")["events"] == 3_000_000


def test_the_users_own_hidden_files_stay():
    os.mkdir("out/.weft-config")
    os.mkdir("out/.weft-scratch-mine")
    Path("out/.weft-scratch-mine/notes").write_text("mine")
    os.symlink("../small", "out/.weft-scratch-link")
    Path("small/weft-lock").touch()
    weft(*NEXT_RUNS["record"])
    assert (
        len(hidden()) == 3 and Path("out/.weft-scratch-mine/notes").exists() and info("small")["events"] == 3
    )


def test_a_recorder_that_is_killed_before_it_keeps_its_trace():
    for _ in range(2):
        weft("record", "-o", "out/t", "--", "true")
    # itrace holds on to the earlier traces until the function has been called.
    with started(WEFT, "itrace", "libc:abort", "-o", "out/t", "--", program("puppet")):
        wait_until(lambda: list(Path("out").glob(".*/old")))
    wait_until(lambda: weft(*NEXT_RUNS["record"]) and hidden() == [])
    assert info("out/t.old")["complete"]


def test_the_next_run_removes_a_killed_recorders_socket():
    script = 'echo "$WEFT_RECORDER"; read line'
    with started(WEFT, "record", "--", "sh", "-c", script) as recorder:
        socket = Path(re.search(r"/\S+", recorder.stdout.readline())[0])
        assert socket.is_socket()
    weft(*NEXT_RUNS["record"])
    assert not socket.exists()
