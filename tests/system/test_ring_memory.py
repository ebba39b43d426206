"""A ring's mappings neither keep a tracepoint waiting nor get in the way of mlockall, limits or forks."""

import itertools
import os
import platform
import re
import signal
from pathlib import Path

import pytest
from harness import WEFT, events, info, program, require_tool, run, weft
from stack_support import names
from test_attach import attached, is_recording
from test_harmless import check_ticks
from tracepoint_support import PROGRAMS, compile_program, needs_root, started, wait_until

pytestmark = pytest.mark.unsanitized

HAZARDS = program("memory_hazards")
FILTERED = program("filtered")
SOURCE = ["-O0", "-D_GNU_SOURCE", PROGRAMS / "memory_hazards.c"]
WITHOUT_IPC_LOCK = ["setpriv", "--bounding-set", "-ipc_lock", "--inh-caps", "-ipc_lock"]
LIMITED = ["prlimit", f"--memlock={8 << 20}", *(WITHOUT_IPC_LOCK if os.geteuid() == 0 else [])]


def go_on(process):
    """The rest of what the program prints, once it has been told to go on."""
    output, errors = process.communicate("\n")
    assert process.returncode == 0, errors
    return output.splitlines()


def await_ready(process):
    assert process.stdout.readline() == "ready\n"


def check_counted(emitted):
    summary = info()
    assert summary["events"] + summary["lost"] == int(emitted)
    return summary["events"]


def calls_of_a_thread_among_others(how, container=(), sandbox=(), options=()):
    """The recorder is stopped, so the ring has to grow. Only the program is in the sandbox."""
    require_tool("strace")
    count = 200_000 if how == "launched" else 1_500_000
    command = ["strace", "-ff", "-o", "calls", *sandbox, HAZARDS, "threads", count]
    recording = [WEFT, "record", *options, "--context", "callstack-user", "--"] if how == "launched" else []
    with started(*container, *recording, *command) as process:
        await_ready(process)
        (first_log,) = Path().glob("calls.*")

        def flood_past(recorder):
            recorder.send_signal(signal.SIGSTOP)
            process.stdin.write("\n")
            process.stdin.flush()
            emitted = process.stdout.readline()
            recorder.send_signal(signal.SIGCONT)
            assert process.wait() == 0
            return emitted

        if how == "launched":
            emitted = flood_past(process)
        else:
            with attached(first_log.suffix[1:], *options) as recorder:
                emitted = flood_past(recorder)
    logs = [path.read_text() for path in Path().glob("calls.*")]
    (emitting,) = [log.split("getppid")[1] for log in logs if "getppid" in log]
    assert check_counted(emitted) == int(emitted)
    return set(re.findall(r"^(\w+)\(", emitting, re.MULTILINE))


TRUSTED = {"sandbox": [FILTERED, "reboot"], "options": ["--trust-seccomp"]}


@pytest.mark.parametrize(
    ("how", "setting"),
    [
        ("launched", {}),
        ("attached", {}),
        ("launched", TRUSTED),
        ("attached", TRUSTED),
        pytest.param("launched", {"container": [FILTERED, "reboot"]}, marks=needs_root),
    ],
)
def test_a_thread_among_others_neither_maps_nor_waits_in_its_events(how, setting):
    calls = calls_of_a_thread_among_others(how, **setting)
    assert "clone" in calls
    assert not calls & {"mmap", "mremap", "munmap", "mprotect", "madvise", "munlock", "brk", "futex"}


@pytest.mark.parametrize(
    "setting",
    [
        {"container": [FILTERED, "writev"]},
        {"container": [FILTERED, "refused_writev"]},
        {"container": [FILTERED, "with_unshare"]},
        {"container": [FILTERED, "bare_thread"]},
        {"sandbox": [FILTERED, "bare_thread"]},
        {"container": [FILTERED, "reboot"], "sandbox": [FILTERED, "bare_thread"]},
    ],
)
def test_no_thread_is_started_under_a_filter_that_is_not_known_to_allow_it(setting):
    calls = calls_of_a_thread_among_others("launched", **setting)
    assert "mmap" in calls and not calls & {"clone", "writev", "statx"}


@needs_root
def test_an_attach_from_the_same_container_does_not_wait_for_a_long_mmap():
    # The program says that it is ready to the shell, and the rest to the test.
    script = f"""exec 3<&0; mkfifo said; {HAZARDS} populate exit <&3 >said & pid=$!
        exec 4<said; rm said; read ready <&4; cat <&4 & exec {WEFT} record -o $0 -p $pid --no-children"""
    outputs = (f"{number}.trace" for number in itertools.count())

    def goes_on():
        output = next(outputs)
        with started(FILTERED, "reboot", "sh", "-c", script, output) as recorder:
            wait_until(lambda: is_recording(output))
            said = go_on(recorder)
        assert info(output)["events"] == int(said[-1])
        return said[0] == "went on"

    wait_until(goes_on)


def test_as_many_filters_as_the_recorders_are_not_taken_for_the_same():
    with started(FILTERED, "bare_thread", HAZARDS, "threads", 1) as process:
        await_ready(process)
        said = run(
            FILTERED, "reboot", WEFT, "record", "-p", process.pid, "--duration", "1s", status=125
        ).stderr
    assert "--trust-seccomp" in said


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("exit", []),
        ("kill", []),
        ("close", []),
        ("exit", ["--blocking"]),
        ("exit", ["--context", "callstack-user"]),
    ],
)
def test_the_first_events_after_an_attach_are_kept_during_a_long_mmap(ending, options):
    """A program that is killed then has never had a ring."""

    def goes_on():
        with started(HAZARDS, "populate", ending) as process:
            await_ready(process)
            with attached(process.pid, *options) as recorder:
                verdict = process.communicate("\n")[0].splitlines()[0]
                assert process.returncode == (-signal.SIGKILL if ending == "kill" else 0)
                assert "warning" not in recorder.stderr.read()
        return verdict == "went on"

    # On a busy machine the thread can simply be kept from the CPU.
    wait_until(goes_on)
    found = events()
    expected = [
        {},
        *({"index": index} for index in range(100)),
        {"small": "ab", "number": 2.5, "large": "x" * 129_999, "empty": ""},
        {"message": "one 2 three is a longer text"},
        {},
    ]
    assert [event["fields"] for event in found] == expected * {"kill": 1, "exit": 2, "close": 3}[ending]
    assert {(event["tid"], event["comm"]) for event in found} == {(found[0]["pid"], "memory_hazards")}
    assert "--context" not in options or all("main" in names(event) for event in found)


def test_a_program_that_is_killed_with_its_spill_file_full_is_reported():
    def is_reported():
        with started("prlimit", "--fsize=120000", HAZARDS, "populate", "kill") as process:
            await_ready(process)
            with attached(process.pid) as recorder:
                process.communicate("\n")
                assert process.returncode == -signal.SIGKILL
                return "missing and not counted" in recorder.stderr.read()

    wait_until(is_reported)
    assert len(events()) == 103 and not events("-e", "test:texts")


@needs_root
@pytest.mark.parametrize("linker", ["bfd", "mold"])
def test_a_first_event_in_an_inner_pid_namespace_does_not_wait(linker):
    """With mold, the runtime must find its note in a segment that is aligned to 8 bytes."""
    require_tool("strace")
    built = compile_program("gcc", f"-fuse-ld={linker}", *SOURCE)
    command = ["strace", "-ff", "-o", "calls", "unshare", "-pf", built, "threads", "1"]
    weft("record", "--", *command, input="\n")
    logs = [path.read_text() for path in Path().glob("calls.*")]
    (emitting,) = [log.split("getppid")[1] for log in logs if "getppid" in log]
    assert "gettid" in emitting and "futex" not in emitting


SHORT_THREADS = pytest.mark.parametrize(
    ("keys", "plugin"), [(40, []), (0, [program("plugin_one.so")]), (40, [program("plugin_one.so")])]
)


@needs_root
@SHORT_THREADS
def test_a_first_event_does_not_wait_in_a_plugin_or_among_many_keys(keys, plugin):
    require_tool("strace")
    command = ["unshare", "-pf", program("short_threads"), keys, 1, *plugin]
    weft("record", "--", "strace", "-ff", "-o", "calls", *command)
    logs = [path.read_text() for path in Path().glob("calls.*")]
    emitting = [log.split("getppid")[1] for log in logs if "getppid" in log]
    # Each wait of the runtime's is a futex call with a timeout.
    assert len(emitting) == 4 and all("gettid" in calls and "tv_nsec" not in calls for calls in emitting)


@needs_root
@SHORT_THREADS
def test_a_thread_that_ends_at_once_still_has_its_outer_id(keys, plugin):
    """In every other round, the plug-in is unloaded while its threads end."""
    command = ["unshare", "-pf", program("short_threads"), keys, 20, *plugin]
    # A thread waits only so long for the recorder to learn its id, and weft says if that was too short.
    wait_until(lambda: "warning" not in weft("record", "-e", "sched_process_exit", "--", *command).stderr)
    emitted = {event["tid"] for event in events("-e", "test:shared")}
    assert len(emitted) == 80 and emitted < {event["tid"] for event in events("-e", "sched:*")}


@pytest.mark.parametrize("options", [[], ["--blocking"]])
def test_many_threads_begin_at_once(options):
    with started(*LIMITED, HAZARDS, "stampede") as process:
        await_ready(process)
        with attached(process.pid, *options):
            (emitted,) = go_on(process)
    assert len({event["tid"] for event in check_ticks(int(emitted))}) == 1500


@pytest.mark.parametrize("steps", ["bem", "ebem", "oEm", "fEm", "EcEbEm"])
def test_mlockall_under_the_usual_limit(steps):
    run(*LIMITED, HAZARDS, "lock", steps)
    emitted = weft("record", "--blocking", "--", *LIMITED, HAZARDS, "lock", steps).stdout
    assert check_counted(emitted) == int(emitted)


@pytest.mark.parametrize("steps", ["wEbm", "bwEm", "owEm", "fwEcm"])
def test_mlockall_around_an_attach(steps):
    with started(*LIMITED, HAZARDS, "lock", steps) as process:
        await_ready(process)
        with attached(process.pid, "--blocking"):
            (emitted,) = go_on(process)
    assert check_counted(emitted) == int(emitted)


def record_while_stopped(*command, container=()):
    """How many events the program emitted, and what the recorder then said."""
    with started(*container, WEFT, "record", "--", *command) as recorder:
        await_ready(recorder)
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.write("\n")
        recorder.stdin.flush()
        emitted = recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        errors = recorder.stderr.read()
        assert recorder.wait() == 0, errors
    return int(emitted), errors


@pytest.mark.parametrize(
    "container", [[], [FILTERED, "reboot"], ["setpriv", "--no-new-privs", FILTERED, "reboot"]]
)
@pytest.mark.parametrize("forbidden", ["memfd_create", "openat"])
def test_under_a_threads_own_filter_the_ring_grows_with_only_the_listed_calls(container, forbidden):
    hazards = compile_program("gcc", "-DNO_MLOCKALL", *SOURCE) if forbidden == "openat" else HAZARDS
    emitted, _ = record_while_stopped(hazards, "filtered", forbidden, container=container)
    assert check_counted(emitted) > 1_000_000


@pytest.mark.parametrize(
    "flags",
    [
        *(
            f"-fuse-ld={linker} {kind}"
            for linker in ("bfd", "gold", "lld", "mold")
            for kind in ("-pie", "-no-pie")
        ),
        "-fno-plt",
        "-static",
    ],
)
def test_only_a_program_that_locks_its_memory_has_its_ring_held_small(flags):
    emitted, said = record_while_stopped(
        *LIMITED, compile_program("gcc", *flags.split(), *SOURCE), "lock", "wEb"
    )
    assert 50_000 < check_counted(emitted) < emitted and "raise its 'ulimit -l'" in said

    other = compile_program("gcc", *flags.split(), "-DNO_MLOCKALL", *SOURCE)
    emitted, _ = record_while_stopped(*LIMITED, other, "lock", "ewEm")
    assert check_counted(emitted) == emitted


@pytest.mark.parametrize("compiler", ["gcc -O0", "clang-19 -O2"])
def test_mlockall_by_its_number_after_the_ring_has_grown(compiler):
    name, level = compiler.split()
    built = compile_program(name, "-DRAW_MLOCKALL", *SOURCE, level)
    check_counted(record_while_stopped(*LIMITED, built, "lock", "wEb")[0])


def test_mlockall_in_a_library():
    Path("lock.c").write_text("#include <sys/mman.h>\nint lock_all(int flags) { return mlockall(flags); }")
    run("gcc", "-shared", "-fPIC", "lock.c", "-o", "liblock.so")
    built = compile_program("gcc", "-Dmlockall=lock_all", *SOURCE, Path("liblock.so").resolve())
    check_counted(record_while_stopped(*LIMITED, built, "lock", "wEb")[0])


@needs_root
def test_root_locks_little_of_the_ring():
    def resident_kibibytes(*command):
        return int(run(*command, "lock", "ebr").stdout.split()[0])

    unseen = compile_program("gcc", "-DRAW_MLOCKALL", *SOURCE)
    for built, most_mebibytes in ((HAZARDS, 3), (unseen, 18)):
        assert (
            resident_kibibytes(WEFT, "record", "--", built) - resident_kibibytes(built) < most_mebibytes << 10
        )
        assert info()["events"] == 10


def test_a_program_that_limits_its_own_address_space():
    emitted, _ = record_while_stopped(HAZARDS, "lock", "evwEEM")
    assert check_counted(emitted) > 100_000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program steps itself with x86's trap flag")
@pytest.mark.parametrize(
    ("kind", "options"),
    [("integers", []), ("string", []), ("marker", []), ("large", ["--blocking", "--buffer", "16K"])],
)
def test_a_handler_forks_at_any_instruction_of_an_event(kind, options):
    result = weft("record", *options, "--", HAZARDS, "fork", kind)
    assert "warning" not in result.stderr
    found = events()
    ticks = [event for event in found if event["event"] == "test:tick"]
    assert len(ticks) == int(result.stdout)
    assert all(event["pid"] == event["fields"]["own_pid"] for event in ticks)

    children = len({event["pid"] for event in ticks}) - 1
    stepped = [
        event["fields"]
        for event in found
        if event["event"] == "test:stepped" and event["pid"] == found[0]["pid"]
    ]
    assert children > 40
    assert [int(fields.get("round", fields.get("message"))) for fields in stepped] == list(
        range(children + 1)
    )


def test_a_handler_forks_in_a_runtime_that_clang_compiled():
    """clang moves plain loads past a fence, where gcc leaves them."""
    require_tool("clang++-19")
    root = PROGRAMS.parents[2]
    flags = [f"-I{root}/include", f"-I{root}/src", "-std=c++20", "-O2", "-fPIC", "-fno-exceptions"]
    run("clang++-19", *flags, "-c", root / "src/runtime/emit.cpp", root / "src/runtime/records.cpp")
    built = compile_program("gcc", *SOURCE, "emit.o", "records.o")
    for kind in ("integers", "string", "large"):
        assert int(weft("record", "--", built, "fork", kind).stdout) == len(events("-e", "test:tick"))
