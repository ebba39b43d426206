"""The tracepoint library, cross-built for aarch64 and run under qemu-user, with this machine's recorder."""

from pathlib import Path

import pytest
from harness import BUILD, SOURCE, events, info, require_tool, run, weft
from test_harmless import check_ticks
from test_tracepoint_macros import CPP, IN_C, IN_CPP, C
from tracepoint_support import PROGRAMS, STRICT, names_and_fields

pytestmark = pytest.mark.unsanitized

CC = ["clang-19", "--target=aarch64-linux-gnu"]
CXX = ["clang++-19", "--target=aarch64-linux-gnu"]
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


@pytest.fixture(scope="module")
def build():
    """A function that compiles and links a program."""
    for tool in (CXX[0], QEMU[0], "aarch64-linux-gnu-ld"):
        require_tool(tool)
    folder = BUILD / "aarch64"
    options = [
        "--fresh",
        "-DWEFT_BUILD_TOOLS=OFF",
        "-DWEFT_WERROR=ON",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
    ]
    run(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        SOURCE,
        "-B",
        folder,
        "--toolchain",
        SOURCE / "cmake/aarch64.cmake",
        *options,
    )
    run(
        "ninja",
        "-C",
        folder,
        "-j2",
        env={"CCACHE_BASEDIR": str(SOURCE), "CCACHE_NOHASHDIR": "1"},
        timeout=600,
    )

    def link(*command, output="./program"):
        run(*command, f"-I{SOURCE}/include", folder / "lib/libweft-trace.a", "-o", output)
        return output

    return link


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ([*CC, "-O0", *C], IN_C),
        ([*CC, "-O2", "-static", "-mbranch-protection=standard", *C], IN_C),
        ([*CXX, "-O2", *CPP], IN_CPP),
    ],
    ids=["c", "c-static", "c++"],
)
def test_every_field_arrives(build, command, expected):
    weft("record", "--", *QEMU, build(*command, *STRICT))
    assert names_and_fields() == expected
    # The emulated counter is not the recorder's, so its readings would all be clamped to one time.
    times = [event["ts"] for event in events()]
    assert times == sorted(set(times))
    assert "test:integers" in weft("list", "./program").stdout
    assert "-8@[x" in run("readelf", "-n", "program").stdout


def test_threads_jumps_and_signals(build):
    """Forks are left out, as qemu 7.2 accepts MADV_WIPEONFORK and ignores it."""
    hazards = [*QEMU, build(*CC, "-O2", "-D_GNU_SOURCE", PROGRAMS / "hazards.c")]

    def record(*arguments):
        return int(weft("record", "--blocking", "--", *hazards, *arguments).stdout.split()[-1])

    check_ticks(record("threads", 20))
    check_ticks(record("longjmp"))
    emitted = record("signals", 50_000)
    assert (info()["events"], info()["lost"]) == (emitted, 0)


def test_a_shared_library_and_a_stack_that_is_not_walked(build):
    build(*CC, "-O2", "-shared", "-fPIC", PROGRAMS / "plugin_one.c", output="libone.so")
    Path("main.c").write_text("""#include <dlfcn.h>
        int main(void) { void* one = dlopen("./libone.so", RTLD_NOW); ((void (*)(int))dlsym(one, "enter"))(4); dlclose(one); }""")
    weft("record", "--context", "callstack-user", "--", *QEMU, build(*CC, "main.c"))
    assert names_and_fields() == [("test:shared", {"round": 4}), ("test:unloading", {})]
    assert events()[0]["context"] == {"callstack_user": [], "callstack_user_cut": True}


def test_the_counter_keeps_the_time_of_the_monotonic_clock(build):
    """However the program is delayed, the counter's interval lies between an inner and an outer one."""
    Path("clock.cpp").write_text(r"""#include <cstdio>
        #include "runtime/system.hpp"
        #include "wire/clock.hpp"
        int main() {
          uint64_t hertz;
          asm("mrs %0, cntfrq_el0" : "=r"(hertz));
          for (int end = 0; end < 2; ++end, usleep(50'000)) {
            const uint64_t before = weft::runtime::monotonic_ns(), ticks = weft::wire::read_counter();
            std::printf("%lu %lu %lu %lu\n", before, ticks, weft::runtime::monotonic_ns(), hertz);
          }
        }""")
    output = run(*QEMU, build(*CXX, "-std=c++20", f"-I{SOURCE}/src", "clock.cpp")).stdout
    (before, first, after, hertz), (last_before, last, last_after, _) = (
        map(int, line.split()) for line in output.splitlines()
    )
    assert 0.99 * (last_before - after) < (last - first) * 1e9 / hertz < 1.01 * (last_after - before)
