"""What a newcomer types by mistake gets an answer that leads to the right command."""

import os
from pathlib import Path

import pytest
from explain_support import Timeline
from harness import WEFT, events, program, run, weft
from kernel_support import require
from tracepoint_support import AS_NOBODY, needs_root, public_folder, started


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        (["compare", "a", "b"], 2, "did you mean diff?"),
        (["version"], 2, "did you mean --version?"),
        (["report", "--json"], 2, "did you mean --format jsonl?"),
        (["query", "--json", "select 1"], 2, "did you mean --format jsonl?"),
        (["explain", "--format=json"], 2, "did you mean --json?"),
        (["convert", "--format", "ctf"], 2, "did you mean --to?"),
        (["explain", "-n", "3"], 2, "did you mean --top?"),
        (["profile", "--top", "3"], 2, "did you mean --limit?"),
        (["query", "weft.trace", "select 1"], 2, "put the query first"),
        (["query", ".tables"], 1, "'weft query --tables' lists"),
        (["query", "show tables"], 1, "'weft query --tables' lists"),
        (["explain", "--begin", "1s"], 0, "write it as +1s"),
        (["convert", "-o", "OUT.PFTRACE"], 0, "ui.perfetto.dev"),
        (["convert", "-o", "out", "--to", "Perfetto"], 0, "ui.perfetto.dev"),
        (["diff", "weft.trace"], 1, "weft diff weft.trace.old weft.trace"),
        (["convert", "-o", "out.json"], 2, "perfetto, otlp, folded, pprof, callgrind or champsim"),
        (["explain", "--span", "GET /cart"], 1, "--filter 'request ~ \"GET /cart\"'"),
        (["record", "-o", "x.trace", "--", "ls /usr | wc"], 127, "sh -c"),
        (["record", "-o", "x.trace", "--", "LANG=C", "ls"], 127, "sh -c"),
        (["record", "-o", "empty.trace", "--", "true"], 0, "add --explain"),
    ],
)
def test_the_advice(words, status, advice):
    timeline = Timeline()
    timeline.add(10, 1, "app:work_begin", 7)
    timeline.add(20, 1, "app:work_end")
    timeline.write()
    assert advice in weft(*words, status=status).stderr


def test_pids_can_be_given_as_pidof_prints_them():
    with started(program("puppet")) as first, started(program("puppet")) as second:
        sessions = {"WEFT_SESSIONS": os.getcwd()}

        def order(puppet, line):
            print(line, file=puppet.stdin, flush=True)
            assert puppet.stdout.readline() == "done\n"

        for puppet in (first, second):
            order(puppet, "t 0")
        weft("start", "both", "-p", first.pid, second.pid, "-o", "both.trace", env=sessions)
        try:
            for puppet in (first, second):
                order(puppet, "t 1")
        finally:
            weft("stop", env=sessions)
        assert {event["pid"] for event in events("both.trace")} == {first.pid, second.pid}
        weft("record", "-p", first.pid, second.pid, "--duration", "10ms")


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_the_numbers_of_a_command_are_its_own(separator):
    assert weft("record", "-o", "7", *separator, "echo", "-p", "80", "81").stdout == "-p 80 81\n"


def test_a_live_report_ends_before_the_summary():
    script = f'"$0" record --live -- {program("puppet")} 2>&1'
    lines = run("sh", "-c", script, WEFT, input="t 2\n").stdout.splitlines()
    assert sum("test:tick" in line for line in lines) == 2 and "next: weft report" in lines[-1]


@needs_root
def test_a_refusal_names_what_was_asked_for_and_the_true_cause():
    require("perf")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("an ordinary user may not use perf here")
    with public_folder() as folder, started("cat") as of_root:

        def refusal(*words):
            return run(folder / "weft", "record", *words, cwd=folder, status=125, **AS_NOBODY).stderr

        for options in (["--explain"], ["--sample", 99, "--no-tracepoints"]):
            assert "it belongs to another user" in refusal(*options, "-p", of_root.pid)
        assert "cannot list" not in refusal("--probe", "libc:write", "--", "true")
