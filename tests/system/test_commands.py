"""A launched program that has no spans is explained as one: by the critical path through its processes."""

import sys
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder
from harness import events, program, require_tool, run, weft
from picture_support import page_data
from tracepoint_support import AS_NOBODY, needs_root, public_folder

MS = 1_000_000
MAKEFILE = """
all: light1.o light2.o light3.o heavy.o
\t@true linking
heavy.o: generated.h
generated.h:
\tsleep 0.7
%.o:
\tcc -x c -c /dev/null -o $@
"""


def record(source, *command, **options):
    run(*explain_recorder(source), "record", "--explain", "--", *command, **options)
    (span,) = explain()["spans"]
    assert span["name"] == "process:command"
    return span


def on_path(span):
    return [process["command"] for process in span["processes"] if "critical_ns" in process]


@pytest.mark.parametrize("source", ["bpf", "fallback"])
def test_a_build_is_explained_by_its_critical_path(source):
    require_tool("make")
    Path("Makefile").write_text(MAKEFILE)
    span = record(source, "make", "-j8")
    assert span["fields"] == {"command": "make -j8"}
    first = span["parts"][0]
    assert (first["cause"], first["command"]) == ("sleep", "sleep 0.7") and first["ns"] >= 690 * MS
    processes = span["processes"]
    assert sum(process.get("critical_ns", 0) for process in processes) == span["duration_ns"]
    children = [process for process in processes if process.get("parent") == span["pid"]]
    (sleep,) = (index for index, child in enumerate(children) if child["command"] == "sleep 0.7")
    # Without BPF, a brief process may have gone before its arguments are read.
    compiler = children[-2]
    assert compiler["command"] in ["cc -x c -c /dev/null -o heavy.o", *["cc"] * (source == "fallback")]
    assert "critical_ns" in children[sleep] and "critical_ns" in compiler and compiler["cpu_ns"] > 0
    text = weft("explain").stdout
    assert text.index("in sleep 0.7 [") < text.index("on path") < text.index("  make -j8 [")


def test_what_runs_beside_the_path_is_not_on_it():
    span = record("bpf", "sh", "-c", "sleep 0.1 & sleep 0.4; sleep 0.15 | sleep 0.3; wait")
    assert on_path(span)[1:] == ["sleep 0.4", "sleep 0.3"]
    assert len(span["processes"]) == 5


def test_a_command_of_one_process_is_named_once():
    record("bpf", "sleep", "0.05")
    assert weft("explain").stdout.count("sleep 0.05") == 1


def test_a_child_that_is_not_waited_for_is_not_blamed():
    script = "import subprocess, time; subprocess.Popen(['sleep', '0.1']); time.sleep(0.6)"
    span = record("bpf", sys.executable, "-c", script)
    assert len(on_path(span)) == 1
    assert (span["parts"][0]["cause"], span["parts"][0]["pid"]) == ("sleep", span["pid"])


def test_a_command_that_outlasts_the_recording_is_unfinished():
    run(
        *explain_recorder("bpf"),
        "record",
        "--explain",
        "--duration",
        "300ms",
        "--",
        "sh",
        "-c",
        "sleep 1; true",
    )
    (span,) = explain()["spans"]
    assert span["unfinished"] and span["parts"][0]["command"] == "sleep 1"


def test_a_program_with_spans_is_a_command_only_on_request():
    run(*explain_recorder("bpf"), "record", "--explain", "--", program("planted_service"), "sleep")
    assert "process:command" not in {kind["name"] for kind in explain()["kinds"]}
    (span,) = explain("--span", "process:command")["spans"]
    assert span["fields"]["command"].endswith("planted_service sleep")


@pytest.mark.parametrize("source", ["bpf", "fallback"])
def test_secrets_in_arguments_never_reach_the_trace(source):
    Path("script").write_text(
        'sh -c "sleep 0.1" "$2" "$DEPLOY_TOKEN" "https://me:hunter2c@here/a?k=hunter2d" plain; true'
    )
    span = record(source, "sh", "script", "--password", "hunter2a", env={"DEPLOY_TOKEN": "hunter2b"})
    assert span["fields"]["command"] == "sh script --password ***"
    assert "sh -c 'sleep 0.1' *** *** https://me:***@here/a?*** plain" in {
        event["fields"]["command"] for event in events("-e", "process:exec")
    }
    for path in Path("weft.trace").rglob("*"):
        assert not path.is_file() or b"hunter2" not in path.read_bytes(), path


@needs_root
def test_without_privileges():
    with public_folder() as folder:
        command = ["sh", "-c", "sleep 0.1 & sleep 0.4; true"]
        run(folder / "weft", "record", "--explain", "--", *command, cwd=folder, **AS_NOBODY)
        (span,) = explain(folder / "weft.trace")["spans"]
    assert (span["parts"][0]["state"], span["parts"][0]["command"]) == ("blocked", "sleep 0.4")


def test_the_page_has_a_bar_for_each_process_on_the_path():
    span = record("bpf", "sh", "-c", "sleep 0.2; true")
    (case,) = page_data()["cases"]
    child = span["processes"][1]["pid"]
    assert [(tid, label) for tid, _, _, label, _ in case["chain"]] == [(child, f"sleep 0.2 [{child}]")]
