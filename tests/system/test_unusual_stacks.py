"""Stacks through code without .eh_frame, through copies of code, and across stacks."""

import os
import re
import shutil
from pathlib import Path

import pytest
from explain_support import explain_recorder
from harness import SOURCE, WEFT, events, require_tool, run
from probe_support import attached, build
from stack_support import SOURCES, STACKS, flags, marks, names, record_marks
from tracepoint_support import compile_program, started, wait_until

PROGRAMS = SOURCE / "tests/programs/stacks"
UNITS = [PROGRAMS / "callers.c", PROGRAMS / "callees.c"]
START = ["main", "__libc_start_call_main", "__libc_start_main", "_start"]
NO_EH_FRAME = ["-O2", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def check_whole(expected):
    assert marks() == [expected + START]
    assert not flags(events()[0])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "compiler", ["gcc", "gcc -no-pie", "gcc -ffunction-sections -Wl,--gc-sections", "clang-19 -gdwarf64"]
)
def test_debug_frame(source, compiler):
    record_marks(source, compile_program(*compiler.split(), *NO_EH_FRAME, "-DMARKS_ITSELF", *UNITS))
    check_whole(["mark", "leaf", "outer"])


@pytest.mark.parametrize("source", SOURCES)
def test_debug_frame_of_a_library(source):
    options = [*NO_EH_FRAME, "-DMARKS_ITSELF", "-shared", "-fPIC"]
    library = compile_program("gcc", *options, UNITS[1], output="libcallees.so")
    record_marks(source, build("gcc -O2", UNITS[0], library))
    check_whole(["mark", "leaf", "outer"])


def test_a_tracepoint_reads_debug_frame_without_a_mapping():
    require_tool("strace")
    built = compile_program("gcc", *NO_EH_FRAME, "-DMARKS_ITSELF", *UNITS)
    record_marks("tracepoint", "strace", "-o", "calls", built)
    check_whole(["mark", "leaf", "outer"])
    _, *readings = Path("calls").read_text().split('"/proc/self/exe", O_RDONLY|O_NONBLOCK')
    assert readings and not any("mmap(" in calls.split("close(")[0] for calls in readings)


def test_debug_frame_that_is_compressed_in_a_debug_file():
    subject = build("gcc", *NO_EH_FRAME, *UNITS)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", subject, "subject.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=subject.debug", subject)
    record_marks("kernel", subject)
    check_whole(["mark", "leaf", "outer"])


def test_programs_without_build_ids_that_have_the_same_time():
    for name, options in [("one", "-O2"), ("two", "-O0 -static")]:
        os.utime(build(f"gcc {options} -Wl,--build-id=none", *UNITS, output=name), (1, 1))
    record_marks("kernel", "sh", "-c", "./one; ./two")
    assert [stack[:4] for stack in marks()] == [["mark", "leaf", "outer", "main"]] * 2
    # Release 0.1 wrote no sizes.
    log = Path("weft.trace/weft/mappings/perf")
    shortened, count = re.subn(r"( t1\.0+)\.\d+", r"\1", log.read_text())
    log.write_text(shortened)
    assert count == 2 and [stack[:4] for stack in marks()] == [["mark", "leaf", "outer", "main"]] * 2


def record_until_seen(command):
    """The command gets a line at once, and the end of its input when the recorder has unwound its mark."""
    wait = f"until {WEFT} report | grep lseek+; do sleep 0.05; done >/dev/null 2>&1"
    record_marks("kernel", "sh", "-c", f"(echo; {wait}) | {command}")


def build_remapped(place):
    if place == "program":
        return build("gcc -O2", PROGRAMS / "remapped.c")
    library = build("gcc -O2 -shared -fPIC -DIS_LIBRARY", PROGRAMS / "remapped.c", output="libremapped.so")
    Path("main.c").write_text("int run(char*); int main(int n, char** w) { return run(w[n - 1]) != 0; }")
    return build("gcc -O2", "main.c", library)


def check_remapped(how):
    if how == "other":
        assert marks()[0][:2] == ["mark", None]
    else:
        check_whole(["mark", "hot_leaf", "hot_outer", "run"])


@pytest.mark.parametrize("how", ["anonymous", "file", "other"])
@pytest.mark.parametrize("place", ["program", "library"])
def test_code_that_is_replaced_has_names_if_it_is_a_copy(place, how):
    subject = build_remapped(place)
    record_until_seen(f"{subject} {how}")
    check_remapped(how)

    shutil.rmtree("weft.trace")
    with started(subject, how) as process:
        assert process.stdout.readline() == "ready\n"
        with attached(process, *SOURCES["kernel"], *STACKS):
            print(file=process.stdin, flush=True)
            wait_until(lambda: "lseek+" in run(WEFT, "report", status=None).stdout)
    check_remapped(how)


def test_a_programs_copied_code_has_names_although_it_ends_at_once():
    record_marks("kernel", build_remapped("program"), "anonymous", input="")
    assert marks() == [["mark", "hot_leaf", "hot_outer", "run", *START]]


def test_a_handler_on_an_alternate_stack_has_its_callers():
    subject = build("gcc -O2", PROGRAMS / "alternate_stack.c")
    record_until_seen(f"{subject} stays")
    [event] = events()
    assert names(event)[:3] == ["lseek", "handler", "__restore_rt"]
    assert names(event)[-6:] == ["raise", "victim", *START]
    assert "cut" not in flags(event)


def test_a_wait_in_a_handler_on_an_alternate_stack_has_its_callers():
    subject = build("gcc -O2", PROGRAMS / "alternate_stack.c")
    run(*explain_recorder("bpf"), "record", "--explain", "--", subject, "sleeps", input="")
    waits = [event for event in events("-e", "stack:switch") if "usleep" in names(event)]
    assert waits
    for event in waits:
        assert names(event)[-9:-7] + names(event)[-6:] == [
            "handler",
            "__restore_rt",
            "raise",
            "victim",
            *START,
        ]
        assert "callstack_user_cut" not in event["context"]


def test_a_handler_that_has_returned_gets_no_other_callers():
    subject = build("gcc -O2", PROGRAMS / "alternate_stack.c")
    record_until_seen(f"{subject} returns")
    [event] = events()
    if "cut" in flags(event):
        assert len(names(event)) == 4
    else:
        assert names(event)[-6:] == ["raise", "victim", *START]


def test_a_sample_finds_a_frame_through_the_red_zone():
    subject = build("gcc -O2", PROGRAMS / "red_zone_frame.c")
    run(*explain_recorder("bpf"), "record", "--explain", "--", subject)
    stacks = (event["context"]["callstack_user"] for event in events("-e", "cpu:sample"))
    symbols = {tuple(frame["symbol"] for frame in stack) for stack in stacks}
    assert {stack for stack in symbols if stack[:1] == ("spin",)} == {("spin", *START)}
