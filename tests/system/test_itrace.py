"""`weft itrace`: naming a function, choosing calls, ending, attaching and failing."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import kernel_support
import pytest
from harness import BUILD, SOURCE, WEFT, events, in_guest, info, require_tool, run, weft
from itrace_support import (
    ENGINES,
    attach,
    build,
    depths_of,
    ends,
    functions,
    instructions,
    is_traced,
    itrace,
    path_of,
    serving,
)

each_engine = pytest.mark.parametrize("engine", ENGINES)
server = pytest.fixture(serving)


def calls(*options):
    return build("itrace/calls.cpp", "-fno-builtin", *options)


def address_of(symbol, program):
    return next(
        int(line.split()[0], 16)
        for line in run("nm", program).stdout.splitlines()
        if line.endswith(f" {symbol}")
    )


@each_engine
def test_the_path_is_what_gdb_steps_through(engine):
    require_tool("gdb")
    program = calls("-no-pie")
    itrace("twice", "--", program, engine=engine)
    listing = instructions()
    steps = [word for _ in range(len(listing) + 1) for word in ("-ex", "p/x $pc", "-ex", "stepi")]
    session = run("gdb", "-nx", "-batch", "-ex", "break *twice", "-ex", "run", *steps, program).stdout
    addresses = re.findall(r"^\$\d+ = (\w+)$", session, re.MULTILINE)
    assert [line["ip"] for line in listing] == addresses[:-1]
    assert int(addresses[-1], 16) > address_of("classify", program)
    assert listing[0].items() >= {"bytes": "55", "asm": "push rbp", "symbol": "twice", "offset": 0}.items()
    assert info()["instructions"] == len(listing) and info()["complete"]


def test_babeltrace_reads_the_trace():
    require_tool("babeltrace2")
    itrace("twice", "--", calls())
    assert re.findall(r"itrace:\w+", run("babeltrace2", "weft.trace").stdout) == [
        "itrace:call_begin",
        "itrace:call_end",
    ]


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("shop::price(int)", "shop::price(int)"),
        ("price(char const*)", "shop::price(char const*)"),
        ("_ZN4shop5priceEi", "shop::price(int)"),
        ("calls:leaf", "leaf"),
        ("libc:printf", "printf"),
        ("libc.so.6:getpid", "getpid"),
    ],
)
def test_names(name, symbol):
    assert itrace(name, "--", calls()).stdout == run(calls()).stdout
    assert (instructions()[0]["symbol"], instructions()[0]["offset"]) == (symbol, 0)


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-static"])
def test_addresses_and_indirect_functions(linking):
    program = calls(linking)
    itrace(hex(address_of("twice", program)), "--", program)
    assert depths_of("leaf", instructions()) == [1, 1]
    itrace("memcpy", "--", program)
    assert re.match(r"__mem(move|cpy)_", instructions()[0]["symbol"])


@pytest.mark.parametrize(("compiler", "suffix"), [("gcc", ".constprop."), ("clang", ".specialized.")])
def test_a_compilers_copies_count_as_the_function(compiler, suffix):
    program = build("itrace/copied.c", "-O3", compiler=compiler)
    assert f"apply{suffix}" in run("nm", program).stdout
    itrace("apply", "--calls", "all", "--", program)
    assert ends() == ["returned"] * 2


def test_a_stripped_program_with_a_debug_file():
    shutil.copy(calls(), "stripped")
    run("objcopy", "--only-keep-debug", "stripped", "stripped.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", "stripped")
    itrace("twice", "--", "./stripped")
    assert functions()["leaf"]["calls"] == 2

    os.remove("stripped.debug")
    itrace(hex(address_of("twice", calls())), "--", "./stripped")
    assert functions()[f"stripped+{address_of('leaf', calls()):#x}"]["calls"] == 2


@each_engine
@pytest.mark.parametrize("name", ["plugin_work", "plugin:plugin_work"])
def test_a_library_that_is_opened_twice(name, engine):
    itrace(
        name,
        "--calls",
        "all",
        "--",
        calls(),
        "plugin",
        build("itrace/plugin.c", "-shared", "-fPIC"),
        engine=engine,
    )
    assert ends() == ["returned"] * 2


def test_a_library_that_is_opened_during_the_call():
    command = [calls(), "plugin", build("itrace/plugin.c", "-shared", "-fPIC")]
    itrace("open_plugin", "--", *command)
    assert functions()["plugin_work"]["calls"] == 2
    itrace("open_plugin", "--until", "plugin_work", "--", *command)
    assert ends() == ["reached"] and instructions()[-1]["symbol"] == "open_plugin"


@each_engine
def test_under_the_proc_of_an_outer_pid_namespace(engine):
    kernel_support.require_namespaces()
    itrace("twice", "--", calls(), engine=engine)
    expected = path_of(instructions())
    run("unshare", "-pf", WEFT, "itrace", "--engine", engine, "twice", "--", calls())
    assert path_of(instructions()) == expected


def test_children_are_followed():
    result = itrace("twice", "--calls", "all", "--", "sh", "-c", f"{calls()}; {calls()}; exit 3", status=3)
    assert result.stdout == 2 * run(calls()).stdout
    assert len({line["tid"] for line in instructions()}) == 2 and len(ends()) == 4


@each_engine
def test_recursion_skipping_and_counting(engine):
    itrace("fibonacci", "--calls", "all", "--", calls(), engine=engine)
    assert ends() == ["returned"] and functions()["fibonacci"]["calls"] == 15
    # The second entry is fibonacci(4) and the third traced one fibonacci(3), which return where inner ones do.
    itrace("fibonacci", "--skip", "1", "--calls", "2", "--", calls(), engine=engine)
    assert [functions("--call", call)["fibonacci"]["calls"] for call in (1, 2)] == [9, 5]


@each_engine
def test_until(engine):
    itrace("twice", "--until", "leaf", "--", calls(), engine=engine)
    assert instructions()[-1]["asm"].startswith("call") and set(functions()) == {"twice"}
    itrace("shop::price(int)", "--until", "loop", "--", calls("-Wl,-z,now"), engine=engine)
    assert {"main", "fibonacci"} <= set(functions()) and "loop" not in functions() and ends() == ["reached"]


@each_engine
def test_the_limit_is_exact(engine):
    result = itrace(
        "endless", "--max-instructions", 1001, "--", calls(), "endless", engine=engine, status=None
    )
    assert "limit of 1,001 instructions" in result.stderr and result.returncode == 128 + signal.SIGVTALRM
    assert info()["instructions"] == 1001 == len(instructions()) and ends() == ["limited"]


@each_engine
@pytest.mark.parametrize(
    ("name", "status", "end"),
    [("exits", 7, "exited"), ("crashes", 139, "crashed"), ("executes", 0, "replaced")],
)
def test_calls_that_never_return(name, status, end, engine):
    result = itrace(name, "--", calls("-Wl,-z,now"), name, engine=engine, status=status)
    assert result.stdout == ("replaced\n" if name == "executes" else "")
    assert ends() == [end] and info()["complete"]
    assert instructions()[-1]["asm"] == "syscall" or name == "crashes"


def test_registers():
    weft("itrace", "shop::price(int)", "--registers", "--", calls())
    listing = instructions()
    assert listing[0]["registers_before"]["rdi"] == "0x1"
    assert int(listing[0]["registers"]["rsp"], 16) == int(listing[0]["registers_before"]["rsp"], 16) - 8
    assert [line["registers"]["rax"] for line in listing if "rax" in line.get("registers", {})][-1] == "0x3"
    assert "rax=0x3" in weft("report", "--instructions").stdout
    weft("itrace", "with_sse", "--registers", "--", build("hazards/vectors.c", "-O2"))
    assert instructions()[1]["registers"] == {
        "xmm1": hex(int.from_bytes(bytes(7 * n for n in range(16, 32)), "little"))
    }


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_32_bit_program_is_stepped(binding):
    program = build("itrace/narrow.c", "-m32", f"-Wl,-z,{binding}")
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    assert "32-bit" in weft("itrace", "traced", "--", program).stderr
    listing = instructions()
    assert (listing[0]["asm"], listing[-1]["asm"], listing[-1]["depth"]) == ("push ebp", "ret", 0)
    assert functions()["on_signal"]["calls"] == 1
    assert {line["depth"] for line in listing if line["symbol"] == "raise"} == {1}


def test_a_program_with_a_seccomp_filter_is_stepped():
    assert "seccomp" in weft("itrace", "traced", "--", build("itrace/filtered.c")).stderr
    assert ends() == ["returned"]


def landmarks():
    return [
        line.get("event") or line["symbol"]
        for line in events("--instructions")
        if "event" in line or (line["symbol"] in ("first", "second", "third") and line["offset"] == 0)
    ]


def with_events():
    return build("itrace/with_events.c", f"-I{SOURCE}/include", str(BUILD / "lib/libweft-trace.a"))


@each_engine
def test_tracepoints_fall_in_their_places(engine):
    itrace("traced", "--", with_events(), engine=engine)
    assert landmarks() == ["test:before", *["first", "test:inside", "second", "third"] * 2, "test:after"]


def test_attaching_brings_tracepoints_along():
    with subprocess.Popen([with_events(), "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as waiting:
        waiting.stdout.readline()
        tracer = attach(waiting.pid, "traced")
    assert (tracer.wait(30), waiting.returncode) == (0, 0)
    assert landmarks()[:9] == ["test:before", *["first", "test:inside", "second", "third"] * 2]


@each_engine
def test_kernel_events_fall_in_their_places(engine):
    kernel_support.require("tracefs")
    itrace("traced", "--no-tracepoints", "-e", "syscalls:sys_*_getppid", "--", with_events(), engine=engine)
    assert (
        landmarks()
        == ["first", "second", "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid", "third"] * 2
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["fibonaci"], 125, "did you mean fibonacci"),
        (["price"], 125, "shop::price(char const*); shop::price(int)"),
        (["only_inlined"], 125, "inlined into main"),
        (["libnone:work"], 125, "has not loaded a library 'libnone'"),
        (["0x1"], 125, "no code at 0x1"),
        (["never_called"], 0, "never ran"),
        (["twice", "--skip", "9"], 0, "called only 2 times"),
        (["twice", "--until", "laef"], 0, "did you mean leaf"),
        (["twice", "--calls", "0"], 125, "from 1 to"),
        (["twice", "--engine", "fast"], 125, "translate or step"),
        (["twice", "--engine", "translate", "--registers"], 125, "needs --engine step"),
        (["twice", "leaf"], 125, "give a function, or none for every thread"),
    ],
)
def test_messages(arguments, status, words):
    assert words in weft("itrace", *arguments, "--", calls(), status=status).stderr


def test_a_failure_keeps_the_earlier_trace():
    itrace("twice", "--", calls())
    before = info()
    weft("itrace", "twcie", "--", calls(), status=125)
    assert "no such command" in weft("itrace", "twice", "--", "no-such-command", status=127).stderr
    assert info() == before and not Path("weft.trace.old").exists()


def test_the_program_outlives_a_full_disk():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    command = [calls(), "loop", 1000]
    result = weft("itrace", "main", "--registers", "--", *command, status=125, preexec_fn=limit_files)
    assert "cannot write" in result.stderr and result.stdout == run(*command).stdout


@each_engine
def test_attaching_to_a_threaded_server(server, engine):
    tracer = attach(server.pid, "serve", "--engine", engine, "--skip", "1")
    assert (server.ask(3), server.ask(100)) == ("3", "4950")
    assert tracer.wait(30) == 0 and functions()["add"]["calls"] == 100
    server.check_unharmed()


@each_engine
def test_ctrl_c_in_the_middle_of_a_call(server, engine):
    tracer = attach(server.pid, "spin", "--engine", engine)
    assert server.ask("spin") == "spinning"
    # Job control comes and goes as well.
    assert server.ask("expect a stop") == "expected"
    for number in (signal.SIGSTOP, signal.SIGCONT):
        time.sleep(0.1)
        server.process.send_signal(number)
    time.sleep(0.1)
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(30) == 0 and ends() == ["interrupted"] and info()["complete"]
    assert server.ask("halt") == "halted"
    server.check_unharmed()


def test_letting_go_at_any_moment(server):
    assert server.ask("spin") == "spinning"
    for round_number in range(20):
        options = ["--calls", "all", "--engine", ENGINES[round_number % 2], "-p", str(server.pid)]
        tracer = subprocess.Popen([WEFT, "itrace", "serve", *options], stderr=subprocess.DEVNULL)
        while not is_traced(server.pid):
            assert tracer.poll() is None
        time.sleep(round_number * 0.003)
        tracer.send_signal(signal.SIGINT)
        assert tracer.wait(30) == 0
    assert server.ask("halt") == "halted"
    server.check_unharmed()


def test_a_command_goes_on_after_an_interrupt():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([WEFT, "itrace", "spin", "--", build("itrace/server.c", "-O1")], **pipes) as tracer:
        tracer.stdin.write("spin\n")
        assert [tracer.stdout.readline() for _ in range(2)] == ["ready\n", "spinning\n"]
        tracer.send_signal(signal.SIGINT)
        while not Path("weft.trace/weft/complete").exists():
            time.sleep(0.01)
        assert tracer.communicate("halt\n10\n")[0] == "halted\n45\n"
    assert ends() == ["interrupted"]


@pytest.mark.guest
def test_yama_is_named(tmp_path):
    script = r"""
    here=$PWD
    cd /dev/shm
    cp "$(command -v weft)" .
    echo 1 >/proc/sys/kernel/yama/ptrace_scope
    user="setpriv --reuid 1000 --regid 1000 --clear-groups"
    $user sleep 100 &
    until grep -q sleep /proc/$!/comm; do sleep 0.1; done
    $user ./weft itrace nanosleep -p $! 2>"$here/refusal" || true
    $user ./weft itrace libc:getenv -- ls / >/dev/null
    cp -r weft.trace "$here"
    kill $!
    """
    in_guest(script, tmp_path)
    assert "Yama forbids it" in (tmp_path / "refusal").read_text()
    assert ends() == ["returned"] and instructions()[0]["symbol"] == "getenv"


def test_refusals(server):
    assert "did you mean serve" in weft("itrace", "srve", "-p", server.pid, status=125).stderr
    assert "no process 2147483647" in weft("itrace", "serve", "-p", 2**31 - 1, status=125).stderr
    tracer = attach(server.pid, "serve")
    refusal = weft("itrace", "serve", "-o", "other", "-p", server.pid, status=125).stderr
    assert f"another tracer has it already: weft, process {tracer.pid}" in refusal
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(30) == 0 and "never ran" in tracer.stderr.read()
    server.check_unharmed()


def test_another_users_process_is_refused():
    if os.geteuid() != 0:
        pytest.skip("only root can start a process as another user")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=65534) as other:
        unprivileged = ["setpriv", "--bounding-set", "-sys_ptrace", WEFT]
        assert "another user" in run(*unprivileged, "itrace", "read", "-p", other.pid, status=125).stderr
