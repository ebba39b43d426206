"""User stacks, on kernel events and on a program's own tracepoints."""

import json
import os
import shutil
from pathlib import Path

import ctf_oracle
import pytest
from harness import SOURCE, WEFT, events, info, program, require_tool, run, weft
from kernel_support import require_namespaces
from stack_support import SOURCES, STACKS, SUBJECT, flags, marks, names, record_marks, require_kernel_events
from tracepoint_support import AS_NOBODY, compile_program, needs_root, public_folder

both = pytest.mark.parametrize("source", SOURCES)
START = ["main", "__libc_start_call_main", "__libc_start_main", "_start"]


@both
def test_a_deep_stack_is_whole(source):
    record_marks(source, SUBJECT, "deep", 60)
    [event] = events()
    assert names(event) == ["lseek"] * (source == "kernel") + ["mark"] + ["descend"] * 60 + START
    assert event["context"]["callstack_user"][1]["module"] == "stack_subject"
    assert not flags(event)
    [theirs], _, _ = ctf_oracle.read("weft.trace")
    assert theirs["fields"]["callstack_user"] == [
        int(f["ip"], 16) for f in event["context"]["callstack_user"]
    ]
    assert "callstack_user" not in event["fields"]


@both
def test_depth_cuts_and_says_so(source):
    whole = 10 + len(START) + 1 + (source == "kernel")
    for depth, expected in ((whole, set()), (whole - 1, {"cut"})):
        record_marks(source, SUBJECT, "deep", 10, options=["--stack-depth", depth])
        [event] = events()
        assert (len(names(event)), flags(event)) == (depth, expected)
    assert weft("report").stdout.endswith("\tuser   (cut short)\n")


@both
def test_under_the_proc_of_an_outer_pid_namespace(source):
    require_namespaces()
    record_marks(source, SUBJECT, "deep", 3)
    expected = [(event["comm"], names(event)) for event in events()]
    run("unshare", "-pf", WEFT, "record", *SOURCES[source], *STACKS, "--", SUBJECT, "deep", 3)
    assert [(event["comm"], names(event)) for event in events()] == expected


def test_the_c_interface_gives_the_same_frames():
    require_kernel_events()
    contexts = ["--context", "callstack-kernel,callstack-user", "--stack-depth", 2]
    weft("record", "-e", "sched_switch", "--filter", "prev_state == 1", *contexts, "--", "sleep", 0.2)
    event = events("--lines")[-1]
    stacks = [
        json.loads(line) for line in run(program("print_stacks"), "weft.trace").stdout.splitlines()[-2:]
    ]
    keys = {"ip": "", "symbol": "", "module": "", "file": "", "line": 0, "inlined": 0}
    for stack, kind in zip(stacks, ("callstack_kernel", "callstack_user"), strict=True):
        expected = [
            [frame.get(key) or none for key, none in keys.items()] for frame in event["context"][kind]
        ]
        assert expected and stack["frames"] == expected
    assert (stacks[1]["cut"], stacks[1]["guessed"]) == (1, 0)


def test_stack_bytes_cuts_and_says_so():
    record_marks("kernel", SUBJECT, "large")
    assert marks() == [["mark", "with_large_frame", *START]]
    record_marks("kernel", SUBJECT, "large", options=["--stack-bytes", "8K"])
    assert marks() == [["mark", "with_large_frame"]]
    assert flags(events()[0]) == {"cut"}


def test_pages_that_were_never_touched_cut_only_the_first_stacks():
    # The second mark waits until the recorder has seen the first.
    wait = f"until {WEFT} report | grep with_untouched_frame; do sleep 0.05; done >/dev/null 2>&1"
    record_marks("kernel", "sh", "-c", f"({wait}) | {SUBJECT} untouched")
    assert "start_thread" in marks()[1]


def test_stack_memory_stays_out_of_the_trace():
    secret = "a-secret-that-lies-on-the-stack"
    record_marks("kernel", SUBJECT, "deep", 1, secret, options=["--stack-bytes", "64K"])
    assert marks()[0][-1] == "_start"
    assert not any(
        secret.encode() in path.read_bytes() for path in Path("weft.trace").rglob("*") if path.is_file()
    )


@both
def test_through_libc_and_libstdcxx_to_a_threads_start(source):
    record_marks(source, SUBJECT, "thread")
    [event] = events()
    assert {"compare", "qsort_r", "start_thread"} <= set(names(event))
    assert "clone" in names(event)[-1]
    assert any(frame["module"].startswith("libstdc++") for frame in event["context"]["callstack_user"])
    assert not flags(event)


@both
def test_through_a_signal_frame(source):
    record_marks(source, SUBJECT, "signal")
    assert marks() == [["mark", "on_signal", "__restore_rt", "illegal", *START]]


@both
def test_plugins_that_take_turns_at_one_address(source):
    for letter in "ab":
        shutil.copy(program(f"stack_plugin_{letter}.so"), f"{letter}.so")
    output = record_marks(source, SUBJECT, "plugins", "./a.so", "./b.so", "./a.so").stdout
    assert len(set(output.split())) == 1
    assert [stack[1:3] for stack in marks()] == [[f"inside_{letter}", "plugin_call"] for letter in "aba"]
    assert [stack[-4:] for stack in marks()] == [START] * 3
    assert marks("--reverse") == marks()


@both
def test_across_fork_and_exec_into_a_static_program(source):
    record_marks(source, SUBJECT, "fork", program("static_stack_subject"))
    child, static, parent = marks()
    assert (child, parent) == (["mark", "descend", *START], ["mark", "descend", "descend", *START])
    assert static[:2] + static[-1:] == ["mark", "main", "_start"]
    assert [event["comm"] for event in events()] == ["stack_subject", "static_stack_su", "stack_subject"]
    assert not any(map(flags, events()))


@both
def test_code_made_at_run_time_is_guessed_and_named(source):
    record_marks(source, SUBJECT, "made")
    [event] = events()
    os.remove(f"/tmp/perf-{event['pid']}.map")
    assert marks()[0][:2] == ["mark", "made at run time"]
    assert marks()[0][-4:] == START
    assert flags(event) == {"guessed"}


@both
def test_a_rebuilt_program_gets_a_warning_and_no_names(source):
    shutil.copy(SUBJECT, "server")
    record_marks(source, "./server", "deep", 1)
    os.mkdir("kept")
    os.rename("server", "kept/server")
    shutil.copy(program("probe_subject_none"), "server")
    assert weft("report").stderr.count("build id") == 1
    frames = events()[0]["context"]["callstack_user"]
    assert {frame["symbol"] for frame in frames if frame["module"] == "server"} == {None}
    assert marks("--symbols", "kept") == [["mark", "descend", *START]]


def test_a_tracepoint_finds_the_build_id_of_a_program_that_mold_linked():
    Path("one.c").write_text("#include <weft/trace.h>\nint main(void) { WEFT_EVENT(test, one, (n, 1)); }")
    built = compile_program("gcc", "-fuse-ld=mold", "-Wl,--build-id", "one.c")
    record_marks("tracepoint", built)
    build_id = run("readelf", "-n", built).stdout.split("Build ID: ")[1].split()[0]
    assert any(build_id in log.read_text() for log in Path("weft.trace/weft/mappings").iterdir())


def test_a_program_without_a_build_id_is_known_by_its_time():
    require_tool("objcopy")
    run("objcopy", "--remove-section", ".note.gnu.build-id", SUBJECT, "server")
    record_marks("kernel", "./server", "deep", 1)
    assert marks() == [["mark", "descend", *START]]
    os.utime("server", (1, 1))
    assert "has changed" in weft("report").stderr


def test_lines_and_inlined_functions_come_from_a_separate_debug_file():
    require_tool("objcopy")
    run("objcopy", "--strip-all", SUBJECT, "server")
    record_marks("kernel", "./server", "inlined")
    assert "mark" not in names(events()[0])
    build_id = run("readelf", "-n", "server").stdout.split("Build ID: ")[1].split()[0]
    debug_file = Path(f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", SUBJECT, debug_file)

    assert marks("--symbols", "debug") == [["mark", "shop::checkout(int)", *START]]
    inlined, outer = events("--symbols", "debug", "--lines")[0]["context"]["callstack_user"][2:4]
    lines = (SOURCE / "tests/programs/stacks/stack_subject.cpp").read_text().split("\n")
    assert (inlined["symbol"], inlined["inlined"]) == ("shop::inlined()", True)
    assert "The inlined call" in lines[inlined["line"] - 1]
    assert "The outer call" in lines[outer["line"] - 1]
    assert outer["file"].endswith("/stack_subject.cpp")


@both
def test_a_program_in_namespaces_of_its_own(source):
    require_namespaces()
    os.mkdir("private")
    # It lasts until the recorder has copied it, since afterwards no path leads to it.
    script = (
        f"mount -t tmpfs none private; cp {SUBJECT} private/server; "
        "(for i in $(seq 3000); do [ $(ls weft.trace/weft/binaries | wc -l) = 0 ] || break; sleep 0.02; done; echo) "
        "| private/server linger"
    )
    record_marks(source, "unshare", "-mpf", "sh", "-ec", script)
    assert os.listdir("private") == []
    assert marks() == [["mark", "descend", *START]]


@needs_root
def test_tracepoints_have_stacks_without_privileges():
    with public_folder("stack_subject") as folder:
        run(
            "./weft",
            "record",
            "--context",
            "callstack-user",
            "--",
            "./stack_subject",
            "deep",
            2,
            cwd=folder,
            **AS_NOBODY,
        )
        assert marks(folder / "weft.trace") == [["mark", "descend", "descend", *START]]


def test_a_stack_takes_only_the_room_of_its_frames():
    record_marks("kernel", SUBJECT, "flood", 1000, options=["--stack-bytes", "1K"])
    assert info()["events"] == 1000
    size = sum(path.stat().st_size for path in Path("weft.trace").glob("perf_*"))
    assert size / 1000 < 8 * len(names(events("-n", 1)[0])) + 60


def test_a_damaged_mapping_log_costs_only_names():
    record_marks("kernel", SUBJECT, "deep", 1)
    log = Path("weft.trace/weft/mappings/perf")
    lines = log.read_text().splitlines(keepends=True)
    pid = events()[0]["pid"]
    rubbish = f"\0\xff\n1 2\n0 {pid} ffff 0 0 - - /x\n0 {pid} 0 ffffffffffffffff 0 - abcd /dev/zero\n"
    log.write_text(rubbish + "".join(line for line in lines if "libc" not in line) + "9 9 1")
    assert marks() == [["mark", "descend", "main", None, None, "_start"]]
