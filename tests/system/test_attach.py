"""`weft record -p` and `-a`, and a program that records itself."""

import contextlib
import itertools
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import WEFT, events, in_guest, info, program, run, weft
from kernel_support import require
from stack_support import names
from tracepoint_support import (
    AS_NOBODY,
    names_and_fields,
    needs_root,
    public_folder,
    sequences,
    started,
    tell,
    wait_until,
)


@contextlib.contextmanager
def attached(pid, *options, output="weft.trace"):
    """A recorder that has turned the tracepoints on; it is interrupted at the end."""
    with started(WEFT, "record", "-o", output, "-p", pid, *options) as recorder:
        wait_until(lambda: recorder.poll() is not None or is_recording(output))
        yield recorder
        recorder.send_signal(signal.SIGINT)
        errors = recorder.communicate()[1]
        assert recorder.returncode == 0, errors


def is_recording(output):
    return Path(output, "metadata").exists() and not Path(output, "weft/complete").exists()


def enable_words(pid):
    """The bytes of the process's .probes section that hold the first enable word of each tracepoint."""
    base = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    symbols = [line.split() for line in run("nm", program("puppet")).stdout.splitlines()]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        sites = [
            int(words[0], 16)
            for words in symbols
            if words[-1].startswith("weft_site.") and not words[-1].endswith(".probe")
        ]
        return {os.pread(memory.fileno(), 8, base + address) for address in sites}


@pytest.fixture
def puppet():
    with started(program("puppet")) as process:
        tell(process, "t 10")
        yield process


def test_attaching_records_from_then_on_and_leaves_the_program_as_it_was(puppet):
    with attached(puppet.pid):
        assert enable_words(puppet.pid) == {bytes([0, 0, 0, 1, 0, 0, 0, 0])}
        tell(puppet, "t 3", "f", f"l {program('plugin_one.so')}", "c 5")
    tell(puppet, "t 100000", "c 6", "u")
    assert sequences() == [10, 11, 12, 13] and names_and_fields()[-1] == ("test:shared", {"round": 5})
    assert enable_words(puppet.pid) == {bytes(8)}
    assert len(os.listdir(f"/proc/{puppet.pid}/task")) == 1


@pytest.mark.unsanitized
def test_a_thousand_times_over(puppet):
    for round in range(1000):
        with attached(puppet.pid):
            tell(puppet, "t 2")
        if round % 100 == 99:
            assert sequences() == [10 + 2 * round, 11 + 2 * round]
    mappings = Path(f"/proc/{puppet.pid}/maps").read_text().splitlines()
    assert len({line.split()[4] for line in mappings if "weft-ring" in line}) == 1 and len(mappings) < 120


def test_attaching_to_a_program_in_full_flow():
    with started(program("hazards"), "endless") as flooder:
        assert flooder.stdout.readline() == "ready\n"
        for _ in range(5):
            weft("record", "-p", flooder.pid, "--buffer", "64K", "--blocking", "--duration", "200ms")
            first, last = (events(*order, "-n", 1)[0]["fields"]["index"] for order in ([], ["--reverse"]))
            assert info()["events"] == last - first + 1


def test_a_new_child_that_runs_another_program_is_caught_up_with():
    script = f"echo ready; read go; {program('puppet')}; true"
    with started("sh", "-c", script) as shell:
        assert shell.stdout.readline() == "ready\n"
        with attached(shell.pid):
            tell(shell, "go\nt 5")
            child = int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())
            wait_until(lambda: bytes(8) not in enable_words(child))
            tell(shell, "t 2")
        assert sequences()[-2:] == [5, 6] and enable_words(child) == {bytes(8)}


def test_two_recorders_at_once(puppet):
    with attached(puppet.pid, output="one"):
        tell(puppet, "t 1")
        with attached(puppet.pid, "-u", "tick", output="two"):
            tell(puppet, "t 2", "s 0")
        tell(puppet, "t 1")
    assert (sequences("one"), sequences("two")) == ([10, 11, 12, 13], [11, 12])
    assert (info("one")["events"], info("two")["events"]) == (6, 2)


def test_the_slots_of_killed_recorders_are_taken_over(puppet):
    for round in range(6):
        with started(WEFT, "record", "-o", f"killed{round}", "-p", puppet.pid):
            wait_until(Path(f"killed{round}").exists)
    with attached(puppet.pid):
        tell(puppet, "t 1")
    assert sequences() == [10] and enable_words(puppet.pid) == {bytes(8)}


def test_the_recording_ends_with_the_process(puppet):
    with started(WEFT, "record", "-p", puppet.pid) as recorder:
        wait_until(lambda: is_recording("weft.trace"))
        puppet.communicate("t 2\n")
        assert recorder.wait() == 0
    assert sequences() == [10, 11] and info()["complete"]


def test_kernel_events_and_stacks_of_a_running_process(puppet):
    require("tracefs")
    with attached(
        puppet.pid,
        "-e",
        "syscalls:sys_enter_write",
        "--channel",
        "own",
        "-u",
        "*",
        "--context",
        "callstack-user",
    ):
        tell(puppet, "t 1")
    tick, write = events()
    assert (tick["event"], write["event"]) == ("test:tick", "syscalls:sys_enter_write")
    assert {(event["pid"], event["tid"], event["comm"]) for event in (tick, write)} == {
        (puppet.pid, puppet.pid, "puppet")
    }
    assert "main" in [frame.get("symbol") for frame in tick["context"]["callstack_user"]]


def test_threads_that_start_while_weft_attaches_have_each_event_once():
    require("tracefs")
    # The kernel takes milliseconds to turn each of the timer's events on.
    picks = ["-e", "sys_enter_lseek", "-e", "timer", "--context", "callstack-kernel"]
    with started(program("kernel_workload"), "overlap", 100_000) as workload, attached(workload.pid, *picks):
        wait_until(lambda: info()["counts"].get("syscalls:sys_enter_lseek", 0) > 100)
    offsets = sorted(event["fields"]["offset"] for event in events("-e", "sys_enter_lseek"))
    assert {later - earlier for earlier, later in itertools.pairwise(offsets) if later - earlier < 10} == {1}


@needs_root
def test_a_process_in_a_container_appears_once():
    script = f"exec 3< {program('puppet')}; mount -t tmpfs none /tmp; exec /proc/self/fd/3"
    with started("unshare", "-mnpf", "--kill-child", "--mount-proc", "sh", "-c", script) as container:
        tell(container, "t 1")
        pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        with attached(pid, "-e", "syscalls:sys_enter_write"):
            tell(container, "t 2")
    assert [(event["pid"], event["tid"]) for event in events()] == [(pid, pid)] * 3


@needs_root
def test_attaching_from_inside_a_container():
    script = f"""mkfifo orders; {program("puppet")} < orders > answers & exec 3> orders; puppet=$!
        echo t 1 >&3; until [ -s answers ]; do sleep 0.01; done
        {WEFT} start inside -p $puppet -e syscalls:sys_enter_write 3>&-
        echo t 1 >&3; until [ $(wc -l < answers) = 2 ]; do sleep 0.01; done
        {WEFT} stop inside; echo $puppet"""
    pid = int(
        run("unshare", "-pf", "--mount-proc", "sh", "-ec", script, env={"WEFT_SESSIONS": os.getcwd()}).stdout
    )
    assert [(event["event"], event["tid"]) for event in events()] == [
        ("test:tick", pid),
        ("syscalls:sys_enter_write", pid),
    ]


def test_a_process_whose_first_thread_has_ended(puppet):
    require("tracefs")
    tell(puppet, "e")
    wait_until(lambda: "zombie" in Path(f"/proc/{puppet.pid}/status").read_text())
    with attached(puppet.pid, "-e", "syscalls:sys_enter_write", "--context", "callstack-user"):
        tell(puppet, "t 1")
    assert [event["event"] for event in events()] == ["test:tick", "syscalls:sys_enter_write"]
    assert all("obey" in names(event) for event in events())


@pytest.mark.parametrize("orders", ["j", "hj"], ids=["first thread", "second thread"])
def test_a_seccomp_filter_must_be_vouched_for(puppet, orders):
    tell(puppet, *orders)
    assert "--trust-seccomp" in weft("record", "-p", puppet.pid, status=125).stderr
    with attached(puppet.pid, "--trust-seccomp"):
        tell(puppet, "t 1")
    assert sequences() == [10]


def test_a_process_with_no_descriptor_to_spare_is_reported(puppet):
    resource.prlimit(puppet.pid, resource.RLIMIT_NOFILE, (3, 3))
    with started(WEFT, "record", "-p", puppet.pid) as recorder:
        wait_until(lambda: is_recording("weft.trace"))
        tell(puppet, "t 1")
        recorder.send_signal(signal.SIGINT)
        assert "could not make a ring (Too many open files)" in recorder.communicate()[1]


def test_refusals(puppet):
    gone = subprocess.Popen(["true"])
    gone.wait()
    assert f"there is no process {gone.pid}" in weft("record", "-p", gone.pid, status=125).stderr
    assert "is not a process id" in weft("record", "-p", "nginx", status=125).stderr
    assert "choose one of" in weft("record", "-p", puppet.pid, "--", "true", status=125).stderr
    assert os.listdir() == []


@needs_root
def test_another_users_process_is_refused(puppet):
    with public_folder() as folder:
        result = run("./weft", "record", "-p", puppet.pid, cwd=folder, status=125, **AS_NOBODY)
    assert "another user" in result.stderr and "sudo" in result.stderr


def test_a_program_records_itself():
    settings = {"WEFT_OUTPUT": "own.trace", "PATH": f"{WEFT.parent}:{os.environ['PATH']}"}
    emitted = int(run(program("hazards"), "exec", env=settings).stdout)
    assert (info("own.trace")["events"], info("own.trace")["complete"]) == (emitted, True)
    result = run(program("hazards"), "plain", 2, env={**settings, "PATH": "/nowhere"})
    assert result.stdout == "2\n" and "put it in PATH" in result.stderr
    result = run(program("hazards"), "plain", 2, env={**settings, "WEFT_OUTPUT": "/proc/nowhere"})
    assert result.stdout == "2\n" and "runs unrecorded" in result.stderr


@pytest.mark.guest
def test_the_whole_system():
    in_guest(r"""
        mount -t tmpfs none /run
        export WEFT_USER_EVENTS=0 WEFT_SESSIONS=/dev/shm
        coproc puppet
        tell() { echo "$*" >&"${COPROC[1]}"; read -r _ <&"${COPROC[0]}"; }
        tell t 1
        weft start all -a -e sched:sched_process_exec
        tell t 2
        cp "$(command -v hazards)" /dev/shm
        setpriv --reuid 65534 /dev/shm/hazards plain 5
        weft stop all
        tell t 1
        test ! -e /run/weft/invitations""")
    found = events()
    assert [event["fields"]["sequence"] for event in found if event["event"] == "test:tick"] == [
        1,
        2,
        0,
        1,
        2,
        3,
        4,
    ]
    assert len({event["tid"] for event in found if event["comm"] == "hazards"}) == 1
    assert "/dev/shm/hazards" in [event["fields"].get("filename") for event in found]
