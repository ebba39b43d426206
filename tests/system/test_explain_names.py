"""What a wait is on, and what it is called, in programs as gcc and clang optimise them."""

import pytest
from explain_support import explain, explain_recorder
from harness import SOURCE, require_tool, run, weft
from omitted_switches import needs_every_switch
from stack_support import require_kernel_events
from tracepoint_support import compile_program

PROGRAMS = SOURCE / "tests/programs/explain"
CLANG = "clang++-19"
MS = 1_000_000

CAUSES = {
    "condition": "condition",
    "barrier": "barrier",
    "latch": "barrier",
    "semaphore": "semaphore",
    "timed_semaphore": "semaphore",
    "atomic": "futex",
    "wide_atomic": "futex",
}
VARIABLES = {
    "plain": "plain_lock",
    "data": "recursive_lock",
    "member": "shop::cache.shards[1][2].lock",
    "array": "shop::cache.stripes[3]",
    "shared": "shop::cache.index",
    "condition": "shop::cache.filled",
    "static": "contend_for_static::inner",
    "library": "registry.lock",
    "latch": "all_loaded",
    "atomic": "ready",
}


def longest_waits(*arguments):
    return {
        span["fields"]["scene"]: next(part for part in span["parts"] if part["state"] == "blocked")
        for span in explain("--top", 100, *arguments)["spans"]
    }


@pytest.mark.parametrize(("compiler", "source"), [("g++", "bpf"), (CLANG, "fallback")])
@needs_every_switch
def test_locks_name_their_variables_and_primitives_their_kinds(compiler, source):
    recorder = explain_recorder(source)
    require_tool(compiler)
    flags = ["-std=c++20", "-O2", "-g", "-pthread"]
    library = PROGRAMS / "named_locks_library.cpp"
    if compiler == CLANG:
        run(compiler, *flags, "-shared", "-fPIC", library, "-o", "libnamed.so")
    linking = ["libnamed.so", "-Wl,-rpath,$ORIGIN"] if compiler == CLANG else [library, "-static"]
    service = compile_program(compiler, *flags, PROGRAMS / "named_locks.cpp", *linking)
    run(*recorder, "record", "--explain", "--", service)
    waits = longest_waits()
    assert len(waits) == 17
    assert {scene: part["cause"] for scene, part in waits.items()} == dict.fromkeys(waits, "lock") | CAUSES
    assert {scene: part["variable"] for scene, part in waits.items() if "variable" in part} == VARIABLES
    assert ", on shop::cache.shards[1][2].lock" in weft("explain", "--top", 100).stdout

    run("strip", "--strip-debug", service)
    waits = longest_waits()
    assert waits["plain"]["variable"] == "plain_lock"
    assert waits["member"]["variable"] == f"shop::cache+{8 + 56 + 5 * 56 + 8:#x}"
    run("strip", service)
    assert "variable" not in longest_waits()["plain"]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ["-g"]),
        (CLANG, ["-g"]),
        (CLANG, ["-g", "-DSEES_RESUMPTION"]),
        (CLANG, ["-gline-tables-only"]),
        (CLANG, []),
    ],
)
@needs_every_switch
def test_a_caller_that_a_coroutine_was_inlined_into_is_outside_its_span(compiler, flags):
    require_kernel_events()
    service = compile_program(compiler, "-std=c++20", "-O2", *flags, PROGRAMS / "suspending_service.cpp")
    weft("record", "--explain", "--", service)
    (span,) = explain()["spans"]
    sleeps = {part["function"] for part in span["parts"] if part["cause"] == "sleep"}
    assert sleeps == {"before", "after"} if flags else sleeps <= {"before", "after"}
    assert (
        span["suspendable"]
        and sum(part["ns"] for part in span["parts"] if part["cause"] == "unknown") >= 30 * MS
    )
