"""A probed call has one beginning and its true end, and the program runs as it does without probes."""

from pathlib import Path

import pytest
from harness import events, run
from probe_support import PROGRAMS, build, fields_of, probed_calls, record_probes

SLOW_NS = 20_000_000
THUNKS = "-fcf-protection=none -mfunction-return={0} -mindirect-branch={0}"


def record_ends(subject, names):
    signatures = [word for name in names for word in ("--probe", name, "--signature", "s32 value -> s32")]
    return record_probes([], subject, options=signatures)


@pytest.mark.parametrize(
    "compiler",
    [
        "g++ -O2 -g",
        "g++ -O2 -s -rdynamic -fcf-protection=full",
        "g++ -O2 -fno-pie -no-pie -fno-plt",
        "clang++-19 -Os -fuse-ld=lld",
        "g++ -O2 " + THUNKS.format("thunk"),
        "g++ -O2 " + THUNKS.format("thunk-inline"),
    ],
)
def test_every_call_that_returns_has_its_result(compiler):
    subject = build(compiler, PROGRAMS / "ends.cpp")
    native = run(subject)
    printed = [line.split() for line in native.stdout.splitlines()]
    result = record_ends(subject, sorted({name for name, _ in printed} | {"only_returns"}))
    assert result.stdout == native.stdout
    assert "caught" in result.stderr and "warning" not in result.stderr

    calls = probed_calls()
    thrown = [(name, begin["fields"]) for name, begin, end in calls if not end]
    assert thrown == [("to_check", {"value": 9})]
    expected = [
        (name, {"tail_call": True} if name == "to_unknown" else {"ret": int(ret)}) for name, ret in printed
    ]
    # to_to_slow(2) is the one probed function that calls another.
    expected.insert(2, ("to_slow", {"ret": 6}))
    # ping(9) is called four more times, by pong.
    last_ping = expected.index(("ping", {"ret": 5}))
    expected[last_ping:last_ping] = [("ping", {"tail_call": True})] * 4
    assert [(name, end["fields"]) for name, _, end in calls if end and name != "only_returns"] == expected
    assert [bool(end) for name, _, end in calls if name == "only_returns"] == [True]
    for name, begin, end in calls:
        if name in ("to_slow", "to_to_slow", "to_chosen", "to_library"):
            assert end["ts"] - begin["ts"] >= SLOW_NS, name


def test_calls_that_end_together_end_from_the_inside_out():
    record_ends(build("g++ -O2", PROGRAMS / "ends.cpp"), ["to_slow", "slow", "to_to_slow"])
    names = [event["event"].removeprefix("probe:") for event in events()][4:10]
    assert names == [
        "to_to_slow_begin",
        "to_slow_begin",
        "slow_begin",
        "slow_end",
        "to_slow_end",
        "to_to_slow_end",
    ]


@pytest.mark.parametrize("compiler", ["gcc -O2 -g", "clang-19 -O2 -g"])
def test_a_call_that_comes_back_through_tail_calls_is_a_new_one(compiler):
    Path("machine.c").write_text("""volatile int steps, result = 7;
        int next(int left);
        __attribute__((noinline)) int step(int left) { ++steps; return left ? next(left) : result; }
        __attribute__((noinline)) int next(int left) { ++steps; return step(left - 1); }
        int main(int count, char** arguments) { return step(2 + count) != 7; }""")
    record_ends(build(compiler, "machine.c"), ["step"])
    assert [(begin["fields"]["value"], end["fields"]) for _, begin, end in probed_calls()] == [
        *((left, {"tail_call": True}) for left in (3, 2, 1)),
        (0, {"ret": 7}),
    ]


def test_no_call_instruction_is_probed_under_a_shadow_stack():
    subject = build("g++ -O2", PROGRAMS / "ends.cpp")
    record_probes(["to_chosen"], subject, env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=SHSTK"})
    assert fields_of("to_chosen_end") == [{"tail_call": True}]


def test_a_function_that_returns_twice():
    Path("twice.c").write_text("""#include <setjmp.h>
        #include <stdio.h>
        static jmp_buf place;
        int main(void) { if (setjmp(place) == 0) { puts("first"); longjmp(place, 1); } puts("second"); }""")
    result = record_probes(["libc:_setjmp"], build("gcc -O2", "twice.c"))
    assert result.stdout == "first\nsecond\n"
    calls = probed_calls()
    assert calls and all(end for _, _, end in calls)


def test_an_exception_passes_a_tail_call_in_a_plug_in():
    Path(
        "plugin.cpp"
    ).write_text("""__attribute__((noipa)) static int check(int n) { if (n > 1) throw n; return n; }
        extern "C" __attribute__((noipa)) int forward(int n) { return check(n + 1); }
        extern "C" int start() { try { return forward(0) + forward(1); } catch (int n) { return n; } }""")
    Path("host.c").write_text("""#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_LAZY), "start"))() != 2; }""")
    plugin = build("g++ -O2 -g -shared -fPIC", "plugin.cpp", output="plugin.so")
    record_probes([f"{plugin}:forward"], build("gcc", "host.c"))
    assert (fields_of("forward_begin"), fields_of("forward_end")) == ([{"n": 0}, {"n": 1}], [{"ret": 1}])
