"""`weft record`: its options, its trace folder, its messages and its exit status."""

import json
import os
import pty
import select
import signal
import stat
from pathlib import Path

import pytest
from harness import WEFT, events, info, program, run, weft
from kernel_support import require
from tracepoint_support import (
    AS_NOBODY,
    names_and_fields,
    needs_root,
    public_folder,
    record_hazard,
    started,
    tell,
    wait_until,
)


@pytest.mark.parametrize("wrapper", [[], ["unshare", "-pf"]], ids=["host", "container"])
def test_a_system_call_falls_between_the_events_around_it(wrapper):
    require("tracefs")
    if wrapper and os.geteuid() != 0:
        pytest.skip("making a pid namespace needs root")
    count = 6000
    calls = ["-e", "syscalls:sys_enter_getpgid", "-e", "syscalls:sys_exit_getpgid"]
    run(*wrapper, WEFT, "record", *calls, "--", program("hazards"), "bracket", count)
    found = events()
    one_round = ["test:before", "syscalls:sys_enter_getpgid", "syscalls:sys_exit_getpgid", "test:after"]
    assert [event["event"] for event in found] == one_round * count
    assert found[-1]["ts"] - found[0]["ts"] > 3e9
    assert len({(event["pid"], event["tid"], event["comm"]) for event in found}) == 1


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 3", 3), ("kill -TERM $$", 143)])
def test_the_commands_status_is_passed_on(script, status):
    weft("record", "--", "sh", "-c", script, status=status)


def test_the_command_gets_what_it_would_have_got():
    script = "cat; ls /proc/$$/fd; ulimit -n; grep -E 'Sig(Blk|Ign)' /proc/self/status; echo \"$@\""
    command = ["bash", "-c", script, "name", "--", "-o", "--help"]
    assert weft("record", "--", *command, input="in\n").stdout == run(*command, input="in\n").stdout
    assert weft("record", "echo", "-o", "--", "x").stdout == "-o -- x\n"


def test_a_command_that_cannot_run_costs_no_trace():
    for count in (1, 2):
        record_hazard("plain", count)
    Path("text").write_text("")
    Path("orphan").write_text("#!/no/such/interpreter\n")
    os.chmod("orphan", 0o755)
    for name, status, words in [
        ("no-such-command", 127, "no such command in PATH"),
        ("orphan", 127, "write ./orphan"),
        ("./orphan", 127, "interpreter"),
        ("./text", 126, "chmod +x"),
    ]:
        assert words in weft("record", "--", name, status=status).stderr
    assert sorted(os.listdir()) == ["orphan", "text", "weft.trace", "weft.trace.old"]
    assert (info()["events"], info("weft.trace.old")["events"]) == (2, 1)


def test_an_earlier_trace_becomes_the_old_one():
    for count in (1, 2, 3):
        record_hazard("plain", count, options=["-o", "my trace/"])
    assert sorted(os.listdir()) == ["my trace", "my trace.old"]
    assert (info("my trace")["events"], info("my trace.old")["events"]) == (3, 2)
    assert "next: weft report 'my trace'" in weft("record", "-o", "my trace", "--", "true").stderr


@pytest.mark.parametrize("path", ["weft.trace", "weft.trace.old"])
@pytest.mark.parametrize(
    "make", ["echo x > $1", "mkdir $1", "ln -s real $1", "cp -r real $1; touch $1/notes.txt"]
)
def test_nothing_but_a_trace_is_replaced(path, make):
    weft("record", "-o", "real", "--", "true")
    run("sh", "-c", make, "sh", path)
    before = run("find", ".").stdout
    assert f"will not replace '{path}'" in weft("record", "--", "touch", "ran", status=125).stderr
    assert run("find", ".").stdout == before


def test_a_trace_in_progress_is_not_replaced():
    with started(WEFT, "record", "--", program("puppet")) as recorder:
        wait_until(Path("weft.trace").exists)
        assert "still recording" in weft("record", "--", "true", status=125).stderr
        recorder.communicate()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "there is no command"),
        ("-o missing/trace true", "make the folder"),
        ("-o /proc/trace true", "cannot create the trace"),
        ("--bufer 1M true", "did you mean --buffer?"),
        ("--buffer lots true", "is not a size"),
        ("--buffer 9G true", "the limit is 2 GiB"),
        ("--filter id>1 true", "must follow the -e or -u"),
        ("-u a --filter id> true", "id>"),
        ("-u a,b true", "one -u for each pattern"),
        ("--channel a --channel a true", "two channels"),
        ("--channel ../a true", "cannot name a channel"),
    ],
)
def test_bad_options_are_explained(arguments, words):
    assert words in weft("record", *arguments.split(), status=125).stderr
    assert os.listdir() == []


def test_an_empty_trace_says_why():
    assert "No program showed any tracepoints" in weft("record", "--", "true").stderr
    assert "reached none" in weft("record", "--", program("hazards"), "plain", 0).stderr
    assert (
        "did you mean test:tick?"
        in weft("record", "-u", "test:tik", "--", program("hazards"), "plain", 1).stderr
    )
    assert (info()["events"], info()["complete"]) == (0, True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-u", "test:scope"], ["scope_begin", "scope_end"] * 2),
        (["-u", "depth", "-u", "*:bare"], ["bare", "depth"]),
        (["-u", "shared", "--filter", "number > 1 && comm == fields_c"], ["shared"]),
        (["-u", "scope", "--filter", "leave == 0"], ["scope_begin", "scope_end"]),
        (["-u", "trip", "--filter", 'item ~ "c*"'], []),
        (
            ["-u", "note", "--filter", 'message ~ "retry*"', "-u", "scalars", "--filter", "single > 1"],
            ["scalars", "note"],
        ),
        (["--channel", "a", "-u", "bare", "--channel", "b", "-u", "bare"], ["bare", "bare"]),
        (["--no-tracepoints"], []),
    ],
)
def test_choosing_tracepoints(options, expected):
    weft("record", *options, "--", program("fields_c"))
    assert [name for name, _ in names_and_fields()] == [f"test:{name}" for name in expected]


def test_a_filter_on_no_field_is_reported_and_loses_nothing():
    assert (
        "was not applied"
        in weft("record", "-u", "shared", "--filter", "numbr > 1", "--", program("fields_c")).stderr
    )
    assert info()["events"] == 2


def read_terminal_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_a_terminal_shows_progress_and_ctrl_c_ends_cleanly():
    pid, terminal = pty.fork()
    if pid == 0:
        # A shell ignores it in what it starts in the background, and the program would inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execve(WEFT, [WEFT, "record", "--", program("puppet")], {**os.environ, "TERM": "xterm"})
    os.write(terminal, b"t 1234\n")
    read_terminal_until(terminal, b"s, 1,234 events, 0 lost")
    os.write(terminal, b"\x03")
    read_terminal_until(terminal, b"in weft.trace; next: weft report")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert (info()["events"], info()["complete"]) == (1234, True)


def test_a_signal_to_weft_alone_reaches_the_command():
    with started(WEFT, "record", "--", program("puppet")) as recorder:
        tell(recorder, "t 3")
        recorder.terminate()
        assert recorder.wait() == 128 + signal.SIGTERM
    assert (info()["events"], info()["complete"]) == (3, True)


def test_a_reload_and_a_slow_shutdown_keep_their_meaning():
    script = (
        "trap 'echo reloaded' HUP; trap 'sleep 2.5; exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    )
    with started(WEFT, "record", "--", "bash", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGHUP)
        assert recorder.stdout.readline() == "reloaded\n" and not info()["complete"]
        recorder.terminate()
        assert recorder.wait() == 7 and info()["complete"]


def test_the_command_outlives_its_duration_unharmed():
    with started(WEFT, "record", "--duration", "1.5s", "--", program("puppet")) as recorder:
        tell(recorder, "t 3")
        wait_until(Path("weft.trace/weft/complete").exists)
        tell(recorder, "t 100000", "f")
        recorder.communicate()
    assert recorder.returncode == 0 and info()["events"] == 3


def test_a_failed_write_stops_the_recording_and_not_the_program():
    script = f"ulimit -Sf 300; exec {WEFT} record -- bash -c 'ulimit -f unlimited; exec {program('hazards')} plain 200000'"
    result = run("bash", "-c", script, status=125)
    assert result.stdout == "200000\n" and "File too large" in result.stderr and "make room" in result.stderr
    assert info()["events"] > 10_000 and info()["complete"] is False


@needs_root
def test_a_trace_is_private_and_belongs_to_whoever_ran_sudo():
    record_hazard("plain", 1, env={"SUDO_UID": "1234", "SUDO_GID": "1235"})
    for path in [Path("weft.trace"), *Path("weft.trace").rglob("*")]:
        status = path.stat()
        assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode) & 0o77) == (1234, 1235, 0)


@needs_root
def test_an_unwritable_folder_gets_a_remedy():
    with public_folder() as folder:
        assert (
            "-o /tmp/weft.trace"
            in run(folder / "weft", "record", "true", cwd="/", status=125, **AS_NOBODY).stderr
        )


def test_list_shows_a_programs_tracepoints():
    listed = {
        event["name"]: event for event in json.loads(weft("list", "--json", program("shop")).stdout)["events"]
    }
    fields = [(field["name"], field["type"]) for field in listed["shop:order"]["fields"]]
    assert fields == [("id", "s32"), ("item", "string"), ("price", "f64"), ("tags", "u64")]
    assert (listed["shop:order"]["source"], listed["libstdcxx:throw"]["source"]) == ("tracepoint", "usdt")
    assert "not an ELF" in weft("list", __file__, status=1).stderr
    assert "weft list -e 'sched'" in weft("list", "sched", status=1).stderr


def test_list_shows_a_running_process_and_warns_of_shared_names():
    with started(program("puppet")) as puppet:
        tell(puppet, f"l {program('plugin_one.so')}", f"l {program('plugin_two.so')}")
        result = weft("list", "-p", puppet.pid)
    assert "test:tick" in result.stdout and "half:f64  (plugin_two.so)" in result.stdout
    assert "would share the name user_events:test_shared" in result.stderr
