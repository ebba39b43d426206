"""`weft itrace` leaves a program's behaviour alone: its waits, its probes, and its life when weft is killed."""

import os
import pty
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernel_support
import pytest
from harness import WEFT, events, in_guest, info, run, weft
from itrace_support import (
    ENGINES,
    attach,
    build,
    each_breakpoint,
    ends,
    instructions,
    is_traced,
    itrace,
    launcher,
    path_of,
    serving,
)
from test_record import read_terminal_until
from tracepoint_support import started, wait_until

each_engine = pytest.mark.parametrize("engine", ENGINES)
server = pytest.fixture(serving)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


def waits(*options):
    return build("itrace/waits.c", "-O1", "-Wl,-z,now", *options)


def at_once(action, cases):
    """The cases spend seconds asleep, so they run side by side."""
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(lambda numbered: action(f"{numbered[0]}.trace", *numbered[1]), enumerate(cases)))


@pytest.mark.parametrize("signals", ["ignored", "handled"])
def test_signals_do_to_a_wait_what_they_do_natively(signals):
    def check(trace, program, *arguments):
        if not arguments:
            return run(program, signals)
        weft("itrace", *arguments, "--calls", "all", "-o", trace, "--", program, signals)
        assert set(ends(trace)) == {"returned"}

    cases = [[], ["afterwards"], ["traced"], ["traced", "--engine", "step"]]
    at_once(check, [*([waits(), *case] for case in cases), [waits("-m32"), "afterwards"]])


@pytest.mark.parametrize("function", ["libc:sync", "libc:sendfile64"], ids=["waiting", "in-call"])
def test_an_ignored_signal_does_not_cut_a_copy_short(function):
    script = """
import os, signal
size, source = 32 << 20, os.memfd_create("source")
os.ftruncate(source, size)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
print(os.copy_file_range(source, os.memfd_create("copy"), size, 0) / size)
print(os.sendfile(os.memfd_create("sent"), source, 0, size) / size)
"""
    assert weft("itrace", function, "--", "/usr/bin/python3", "-c", script).stdout == "1.0\n1.0\n"


@pytest.mark.parametrize("is_before_attach", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(
    "send", ["os.kill(os.getpid(), SIGCONT)", "raise_signal(SIGCONT)"], ids=["process", "thread"]
)
def test_a_blocked_sigcont_stays_pending(send, is_before_attach):
    script = f"""
import os, threading
from signal import *
pthread_sigmask(SIG_BLOCK, [SIGCONT])
if {is_before_attach}: {send}
print(flush=True); input()
if not {is_before_attach}: {send}
other = threading.Thread(target=os.getppid); other.start(); other.join()
os.getppid()
print(SIGCONT in sigpending())
"""
    with subprocess.Popen(["/usr/bin/python3", "-c", script], **PIPES) as program:
        program.stdout.readline()
        tracer = attach(program.pid, "libc:getppid", "--calls", "2")
        assert program.communicate("\n")[0] == "True\n"
    assert tracer.wait(30) == 0 and ends() == ["returned"] * 2


def test_a_handler_gets_every_sigcont_while_another_thread_hits_the_breakpoint():
    result = weft("itrace", "tick", "--skip", "1e9", "--", build("itrace/continued.c", "-O1"))
    assert result.stdout == "200 of 200\n"


def begin_waiting(program):
    program.stdin.write("\n")
    assert program.stdout.readline() == "waiting\n"
    time.sleep(1.2)


def test_attaching_and_letting_go_do_not_change_a_wait():
    def check(trace, has_perf, lets_go):
        with subprocess.Popen([program, "quiet"], **PIPES) as waiting:
            waiting.stdout.readline()
            begin_waiting(waiting)
            tracer = attach(waiting.pid, "afterwards", "-o", trace, has_perf=has_perf)
            if lets_go:
                tracer.send_signal(signal.SIGINT)
        assert (waiting.returncode, tracer.wait(30)) == (0, 0)

    program = waits()
    launcher(has_perf=False)
    at_once(check, [(has_perf, lets_go) for has_perf in (True, False) for lets_go in (True, False)])


def test_letting_go_in_a_call_does_not_change_a_wait():
    def check(trace, engine, number):
        with subprocess.Popen([program, "quiet"], **PIPES) as waiting:
            waiting.stdout.readline()
            tracer = attach(waiting.pid, "traced", "--calls", "all", "--engine", engine, "-o", trace)
            begin_waiting(waiting)
            tracer.send_signal(number)
            tracer.communicate()
        assert waiting.returncode == 0 and "interrupted" in ends(trace) and info(trace)["complete"]

    program = waits()
    at_once(check, [(engine, number) for engine in ENGINES for number in (signal.SIGINT, signal.SIGKILL)])


def test_a_worker_that_is_finishing_a_write_is_in_no_other_wefts_way():
    script = "import os; print(flush=True); input(); os._exit(os.write(1, bytes(1 << 20)) != 1 << 20)"
    with subprocess.Popen(["/usr/bin/python3", "-c", script], **PIPES) as writer:
        writer.stdout.readline()
        tracer = attach(writer.pid, "libc:write")
        writer.stdin.write("\n")
        writer.stdout.read(1)
        tracer.send_signal(signal.SIGINT)
        assert tracer.wait(30) == 0
        assert (
            "is finishing a system call" in weft("itrace", "libc:write", "-p", writer.pid, status=125).stderr
        )
        itrace("serve", "--", build("itrace/server.c", "-O1"), input="10\n")
        assert ends() == ["returned"] and is_traced(writer.pid)
        assert len(writer.stdout.read()) == (1 << 20) - 1
    assert writer.returncode == 0


def test_an_event_loop_is_released_without_waiting_for_its_timeout():
    script = "import select, sys; input(); print(flush=True); select.epoll().poll(600)"
    with subprocess.Popen(["/usr/bin/python3", "-c", "print(flush=True); " + script], **PIPES) as loop:
        try:
            loop.stdout.readline()
            tracer = attach(loop.pid, "libc:epoll_wait")
            loop.stdin.write("\n")
            wait_until(lambda: Path(f"/proc/{loop.pid}/syscall").read_text().startswith("232 "))
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(30) == 0 and ends() == ["interrupted"] and not is_traced(loop.pid)
        finally:
            loop.kill()


@each_breakpoint
@pytest.mark.parametrize("is_in_call", [False, True], ids=["waiting", "in-call"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTSTP], ids=["kill", "ctrl-z"])
def test_the_program_runs_on_natively_without_weft(server, has_perf, is_in_call, number):
    tracer = attach(server.pid, "spin", has_perf=has_perf, process_group=0)
    if is_in_call:
        assert server.ask("spin") == "spinning"
    os.killpg(tracer.pid, number)
    wait_until(lambda: not is_traced(server.pid))
    tracer.send_signal(signal.SIGCONT)
    tracer.communicate()
    assert tracer.returncode == (0 if number == signal.SIGTSTP else -number)
    assert is_in_call or server.ask("spin") == "spinning"
    assert server.ask("halt") == "halted"
    server.check_unharmed()
    assert info()["complete"] and ends() == ["interrupted"] * is_in_call


@each_engine
def test_a_command_outlives_a_killed_weft(engine):
    command = [WEFT, "itrace", "spin", "--engine", engine, "--", build("itrace/server.c", "-O1")]
    with subprocess.Popen(command, **PIPES) as tracer:
        tracer.stdin.write("spin\n")
        assert [tracer.stdout.readline() for _ in range(2)] == ["ready\n", "spinning\n"]
        tracer.kill()
        wait_until(Path("weft.trace/weft/complete").exists)
        assert tracer.communicate("halt\n10\n")[0] == "halted\n45\n"
    assert ends() == ["interrupted"]


def test_a_job_that_is_suspended_as_a_whole_is_still_traced_afterwards():
    command = [WEFT, "itrace", "serve", "--", build("itrace/server.c", "-O1")]
    with subprocess.Popen(command, process_group=0, **PIPES) as tracer:
        assert tracer.stdout.readline() == "ready\n"
        tracer.stdin.write("expect a stop\n")
        assert tracer.stdout.readline() == "expected\n"
        os.killpg(tracer.pid, signal.SIGTSTP)
        time.sleep(0.5)
        os.killpg(tracer.pid, signal.SIGCONT)
        assert tracer.communicate("10\n")[0] == "45\n"
    assert ends() == ["returned"]


def test_a_job_without_a_shell_gets_no_hangup_when_the_command_ends():
    """The kernel sends SIGHUP and SIGCONT to a process group that is orphaned while a member is stopped."""
    script = f"""
        sleep 600 & neighbour=$!
        trap 'kill -KILL $neighbour' EXIT
        kill -STOP $neighbour
        until grep -q '^State:.T' /proc/$neighbour/status; do sleep 0.01; done
        {WEFT} itrace libc:write -- echo traced
        grep ^State: /proc/$neighbour/status"""
    assert run("bash", "-ec", script, start_new_session=True).stdout == "traced\nState:\tT (stopped)\n"


def test_a_terminal_shows_the_workers_progress():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(WEFT, [WEFT, "itrace", "libc:read", "--", "cat"], {**os.environ, "TERM": "xterm"})
    read_terminal_until(terminal, b" s, ")
    os.write(terminal, b"\x04")
    read_terminal_until(terminal, b"next: weft profile")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0


def test_a_handler_for_sigtrap_survives_an_attach_without_perf():
    script = """
import os, signal
signal.signal(signal.SIGTRAP, lambda *_: print("handled"))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTRAP])
print(flush=True); input(); os.getppid()
signal.raise_signal(signal.SIGTRAP); print("blocked")
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTRAP])
"""
    with subprocess.Popen(["/usr/bin/python3", "-c", script], **PIPES) as program:
        program.stdout.readline()
        tracer = attach(program.pid, "libc:getppid", has_perf=False)
        assert program.communicate("\n")[0] == "blocked\nhandled\n"
    assert tracer.wait(30) == 0 and ends() == ["returned"]


@each_engine
@pytest.mark.parametrize("options", [["-O0"], ["-O2"], ["-O2", "-fpatchable-function-entry=5"]], ids="".join)
def test_probes_fire_and_leave_the_path_as_it_is(engine, options):
    kernel_support.require("tracefs")
    program = build("itrace/calls.cpp", *options, compiler="clang")
    itrace("twice", "--calls", "all", "--", program, engine=engine)
    expected = path_of(instructions())
    probes = ["--probe", "twice", "--probe", "leaf"]
    weft("record", *probes, "--", program)
    fired = [event["event"] for event in events("-e", "probe")]
    assert (
        itrace("twice", "--calls", "all", *probes, "--", program, engine=engine).stdout == run(program).stdout
    )
    assert path_of(instructions()) == expected
    assert [event["event"] for event in events("-e", "probe")] == fired != []


@each_engine
def test_another_recorders_probes_come_and_go_during_a_call(server, engine):
    kernel_support.require("tracefs")
    tracer = attach(server.pid, "spin", "--engine", engine)
    assert server.ask("spin") == "spinning"
    for trace in ("one", "other"):
        with started(
            WEFT, "record", "--probe", "add", "--probe", "serve", "-o", trace, "-p", server.pid
        ) as recorder:
            wait_until(lambda trace=trace: Path(trace).exists() and events(trace, "-e", "add_begin", "-n", 1))
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    assert server.ask("halt") == "halted" and tracer.wait(60) == 0 and ends() == ["returned"]
    server.check_unharmed()


@each_engine
def test_another_tracers_return_probes(engine):
    kernel_support.require("tracefs")
    program = build("itrace/return_probed.c", "-O1", "-no-pie")
    paths = []
    for arguments in (["unprobed"], []):
        itrace("traced", "--calls", "all", "--", program, *arguments, engine=engine)
        assert ends() == ["returned"] * 3
        paths.append(path_of(instructions()))
    assert paths[0] == paths[1]


@pytest.mark.guest
@pytest.mark.parametrize("kernel", [None, "debian"], ids=["6.12", "6.1"])
def test_probes_on_older_kernels(kernel):
    shutil.copy(build("itrace/return_probed.c", "-O1", "-no-pie"), "program")
    script = """
    for engine in translate step; do
      weft itrace traced --calls all --engine $engine -o $engine.returns -- ./program
      weft itrace traced --calls all --engine $engine --probe inner -o $engine.own -- ./program unprobed
    done
    weft itrace traced --calls all -o plain -- ./program unprobed
    """
    in_guest(script, kernel=kernel)
    for engine in ENGINES:
        assert ends(f"{engine}.returns") == ["returned"] * 3
        assert path_of(instructions(f"{engine}.own")) == path_of(instructions("plain"))
        assert path_of(instructions(f"{engine}.returns")) == path_of(instructions("plain"))


@pytest.mark.parametrize("what", [["afterwards"], ["traced", "--calls", "all"], ["--memory"]], ids=" ".join)
def test_job_control_cuts_a_wait_short_as_it_does_natively(what):
    epoll_wait, read = "232", "0"

    def of_threads(name):
        return [path.read_text() for path in Path(f"/proc/{program.pid}/task").glob(f"*/{name}")]

    def stop_and_continue(*system_calls):
        wait_until(lambda: tuple(call.split()[0] for call in of_threads("syscall")) == system_calls)
        wait_until(lambda: all("(sleeping)" in status for status in of_threads("status")))
        program.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, program.pid, os.WSTOPPED)
        program.send_signal(signal.SIGCONT)

    with started(build("itrace/stopped.c", "-O1")) as program:
        program.stdout.readline()
        with started(WEFT, "itrace", *what, "-p", program.pid) as tracer:
            tracer.stderr.readline()
            print(file=program.stdin, flush=True)
            stop_and_continue(epoll_wait, epoll_wait)
            assert [program.stdout.readline() for _ in range(2)] == ["EINTR\n"] * 2
            wait_until(lambda: "\nThreads:\t1\n" in Path(f"/proc/{program.pid}/status").read_text())
            stop_and_continue(read)
            assert program.stdout.readline() == "EINTR\n"
            # Natively, a read from a pipe goes on.
            stop_and_continue(read)
            assert program.communicate("\n")[0] == "no EINTR\ndone\n"
            assert tracer.wait(30) == 0
