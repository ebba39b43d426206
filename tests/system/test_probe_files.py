"""Probes land in the file that the loader picked, and work whichever linker made it."""

import shutil
import signal
from pathlib import Path

import pytest
from harness import WEFT, events, run
from kernel_support import require_namespaces
from probe_support import PROGRAMS, attached, build, fields_of, record_probes
from stack_support import require_kernel_events
from tracepoint_support import compile_program, started, wait_until


def library(path, result, options="", code="int work(void) { return RESULT; }"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path("library.c").write_text(code)
    return build(f"gcc -g -shared -fPIC -DRESULT={result} {options}", "library.c", output=path)


def caller(options):
    """It calls work() once it has read a line, and exits with the result."""
    Path("main.c").write_text("""#include <stdio.h>
        int work(void);
        int main(void) { puts("ready"); fflush(stdout); getchar(); return work(); }""")
    return build("gcc -Wl,--no-as-needed main.c -Llib", *options.split())


def check_picked(subject, result, name="work", **settings):
    record_probes([name], subject, input="", status=result, **settings)
    assert fields_of("work_end") == [{"ret": result}]


def test_a_preloaded_library():
    library("lib/libwork.so", 1, "-Wl,-soname,libwork.so")
    environment = {"LD_PRELOAD": str(library("patched.so", 2, "-Wl,-soname,libwork.so"))}
    subject = caller("-lwork -Wl,-rpath,$ORIGIN/lib")
    check_picked(subject, 2, env=environment)
    check_picked(subject, 2, "libwork:work", env=environment)


def test_a_library_that_the_system_preloads():
    require_kernel_events()
    require_namespaces()
    library("lib/libwork.so", 1)
    Path("etc").mkdir()
    Path("etc/ld.so.preload").write_text(f"{library('patched.so', 2)}\n")
    subject = caller("-lwork -Wl,-rpath,$ORIGIN/lib")
    script = f"mount --bind etc /etc && exec {WEFT} record --probe work -- {subject}"
    run("unshare", "-m", "sh", "-c", script, input="", status=2)
    assert fields_of("work_end") == [{"ret": 2}]


def test_a_library_for_this_processor():
    library("lib/libwork.so", 1)
    library("lib/glibc-hwcaps/x86-64-v2/libwork.so", 2)
    check_picked(caller("-lwork -Wl,-rpath,$ORIGIN/lib"), 2)


@pytest.mark.parametrize(("tags", "result"), [("--enable-new-dtags", 2), ("--disable-new-dtags", 1)])
def test_the_library_path_comes_before_runpath_and_after_rpath(tags, result):
    library("lib/libwork.so", 1)
    library("other/libwork.so", 2)
    check_picked(caller(f"-lwork -Wl,-rpath,$ORIGIN/lib,{tags}"), result, env={"LD_LIBRARY_PATH": "other"})


def test_the_first_library_that_exports_a_function():
    library(
        "lib/libprivate.so",
        1,
        code="static int work(void) { return RESULT; } int use(void) { return work(); }",
    )
    library("lib/libfirst.so", 2)
    library("lib/libsecond.so", 3)
    subject = caller("-lprivate -lfirst -lsecond -Wl,-rpath,$ORIGIN/lib")
    check_picked(subject, 2)
    shutil.rmtree("weft.trace")
    with started(subject) as process:
        process.stdout.readline()
        with attached(process, "--probe", "work"):
            process.communicate("\n")
    assert fields_of("work_end") == [{"ret": 2}]


def semaphore_subject(linker, is_library=False):
    Path("main.c").write_text("int serve(void); int main(void) { return serve(); }")
    compiler = f"gcc -O2 -fuse-ld={linker}"
    if not is_library:
        return build(compiler, "main.c", PROGRAMS / "semaphore.c")
    return build(
        "gcc main.c", build(f"{compiler} -shared -fPIC", PROGRAMS / "semaphore.c", output="libshop.so")
    )


def ask(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return int(process.stdout.readline())


@pytest.mark.parametrize("is_library", [False, True])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_a_semaphore_is_raised_from_the_start(linker, is_library):
    said = record_probes(["usdt:shop:order"], semaphore_subject(linker, is_library), input="\n\n").stderr
    assert fields_of("shop:order") == [{"arg0": number} for number in range(3)]
    assert "warning" not in said


def test_a_semaphore_is_raised_in_a_running_process_and_lowered_again():
    with started(semaphore_subject("lld")) as process:
        assert ask(process) == 0
        with attached(process, "--probe", "usdt:shop:order"):
            assert ask(process) != 0
        assert ask(process) == 0
    assert fields_of("shop:order") == [{"arg0": 1}]


def test_a_killed_recorder_lowers_a_semaphore():
    require_kernel_events()
    with started(semaphore_subject("lld")) as process:
        assert ask(process) == 0
        with started(WEFT, "record", "-p", process.pid, "--probe", "usdt:shop:order") as recorder:
            wait_until(lambda: ask(process) != 0)
            recorder.kill()
        wait_until(lambda: ask(process) == 0)


def test_a_recorder_that_is_killed_at_the_programs_entry_lets_it_go_on():
    require_kernel_events()
    subject = semaphore_subject("lld")
    script = f"echo $$; read line; exec {subject}"
    with started(
        WEFT, "record", "--probe", f"usdt:{subject}:shop:order", "--", "sh", "-c", script
    ) as recorder:
        status = Path(f"/proc/{int(recorder.stdout.readline())}/status")
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: "State:\tT" in Path(f"/proc/{recorder.pid}/status").read_text())
        recorder.stdin.write("\n")
        recorder.stdin.flush()
        wait_until(lambda: "State:\tT" in status.read_text())
        recorder.kill()
        wait_until(lambda: "State:\tT" not in status.read_text())
        assert ask(recorder) == 0


def test_a_semaphore_is_raised_in_a_child_with_a_warning():
    subject = semaphore_subject("lld")
    script = f"while echo; do sleep 0.01; done | {subject} | grep -qvx 0"
    said = record_probes([f"usdt:{subject}:shop:order"], "sh", "-c", script).stderr
    assert events() and "first milliseconds" in said


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_a_semaphore_is_raised_in_a_library_that_dlopen_loads(linker):
    require_kernel_events()
    plugin = build(f"gcc -O2 -fuse-ld={linker} -shared -fPIC", PROGRAMS / "semaphore.c", output="plugin.so")
    Path("host.c").write_text("""#include <dlfcn.h>
        int main(int count, char** words) { return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "serve"))(); }""")
    command = [build("gcc", "host.c"), plugin]
    with started(WEFT, "record", "--probe", f"usdt:{plugin}:shop:order", "--", *command) as recorder:
        wait_until(lambda: ask(recorder) != 0)
        recorder.communicate()
    assert fields_of("shop:order")


def test_only_the_probed_function_counts_as_inlined():
    Path("other.c").write_text(
        "extern volatile int sink; static void step(void) { ++sink; } void two(void) { step(); }"
    )
    Path("main.c").write_text("""#include <weft/trace.h>
        volatile int sink;
        __attribute__((noinline)) void step(void) { WEFT_EVENT(app, tick); }
        void skip(void) { --sink; }
        int main(void) { step(); skip(); return 0; }""")
    said = record_probes(["step", "skip"], compile_program("gcc", "-O2", "-g", "main.c", "other.c")).stderr
    assert [line for line in said.splitlines() if "inlined" in line] == [
        "weft: warning: 'skip' was also inlined into main; those calls are not recorded"
    ]
