"""Self-checking programs run natively and under both engines, which must record the same path."""

import random
from pathlib import Path

import pytest
from harness import WEFT, is_sanitized, require_tool, run
from itrace_support import (
    ENGINES,
    PROGRAMS,
    accesses_of,
    build,
    check_values,
    depths_of,
    each_breakpoint,
    ends,
    functions,
    instructions,
    itrace,
    launcher,
    needs_perf,
    path_of,
    profile,
)
from random_program import random_program

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]
every_build = pytest.mark.parametrize(
    "variant",
    [pytest.param(build, marks=[pytest.mark.unsanitized] if build != BUILDS[1] else []) for build in BUILDS],
    ids=["".join(build) for build in BUILDS],
)
MISSING_CAPABILITY = 77
# Each program is traced with each set of options in one of its builds.
MODES = {
    BUILDS[0]: ["--memory"],
    BUILDS[1]: [],
    BUILDS[2]: ["--times", "--last", "1G"],
    BUILDS[3]: ["--memory", "--times"],
}


def trace_both(name, variant, function="traced", *options, lazy=False):
    """Returns each engine's listing. Lazy binding takes thousands of steps, so most programs do without."""
    compiler, level = variant
    program = build(f"hazards/{name}", level, "-Wl,-z,lazy" if lazy else "-Wl,-z,now", compiler=compiler)
    return trace_program(program, function, *options, *MODES[variant])


def trace_program(program, function, *options):
    native = run(program, status=None)
    if native.returncode == MISSING_CAPABILITY:
        pytest.skip("the kernel or the C library lacks what this program needs")
    assert native.returncode == 0, native.stderr
    listings = []
    for engine in ENGINES:
        # String functions take paths that depend on where their arguments lie.
        command = ["setarch", "-R", program]
        assert (
            itrace(function, "--calls", "all", *options, "--", *command, engine=engine).stdout
            == native.stdout
        )
        listings.append(instructions())
        assert depths_of(function, listings[-1])[0] == 0
    return listings


def agreed_path(*arguments, **options):
    translated, stepped = trace_both(*arguments, **options)
    assert path_of(translated) == path_of(stepped)
    # Values can differ, since the kernel gives each run its own stack canary and ids.
    assert accesses_of(translated, "access", "address", "size") == accesses_of(
        stepped, "access", "address", "size"
    )
    return translated


@every_build
@pytest.mark.parametrize("name", ["red_zone.c", "vectors.c", "trap_flag.c", "new_instruction.c"])
def test_state_survives(name, variant):
    listing = agreed_path(name, variant)
    assert set(ends()) == {"returned"} and (listing[-1]["asm"], listing[-1]["depth"]) == ("ret", 0)


@every_build
def test_unusual_branches(variant):
    listing = agreed_path("branches.c", variant)
    assert [line["asm"] for line in listing].count("rep stosb") == 2
    assert depths_of("indirect", listing) == [1]


@every_build
def test_faults_are_seen_where_they_are(variant):
    listing = agreed_path("faults.c", variant)
    assert [line["after_signal"] for line in listing if "after_signal" in line] == [
        11,
        11,
        11,
        8,
        4,
        5,
        11,
    ] * 2
    assert functions()["on_fault"]["calls"] == 14


@every_build
def test_signal_handlers_nest(variant):
    listing = agreed_path("signals.c", variant)
    assert depths_of("inner", listing)[0] > depths_of("outer", listing)[0] > 1
    assert ends() == ["returned"] and (listing[-1]["symbol"], listing[-1]["depth"]) == ("traced", 0)
    for listing in trace_both("signals.c", variant, "interrupted"):
        assert len(depths_of("on_alarm", listing)) == 1 and listing[-1]["depth"] == 0


@needs_perf
@every_build
def test_blocked_and_ignored_traps_stay_so(variant):
    agreed_path("trap_actions.c", variant)
    assert ends() == ["returned"] * 5


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("skipped", [0, 2])
def test_they_do_so_where_perf_is_refused(linking, skipped):
    command = ["--skip", skipped, "--calls", "all", "--", build("hazards/trap_actions.c", "-O2", linking)]
    run(*launcher(has_perf=False), WEFT, "itrace", "traced", *command)
    assert ends() == ["returned"] * (5 - skipped)


@each_breakpoint
def test_no_entry_is_missed_or_doubled_among_signals(has_perf):
    command = [build("itrace/pestered.c", "-O2"), 5000]
    run(*launcher(has_perf), WEFT, "itrace", "traced", "--skip", 4700, "--calls", "all", "--", *command)
    assert ends() == ["returned"] * 300


@pytest.mark.parametrize("name", ["threads.c", "branches.c", "rseq.c"])
def test_ptraces_breakpoints_serve_where_perf_is_refused(name):
    command = ["--calls", "all", "--", build(f"hazards/{name}", "-O2", "-Wl,-z,now")]
    if run(command[-1], status=None).returncode == MISSING_CAPABILITY:
        pytest.skip("the kernel or the C library lacks what this program needs")
    run(*launcher(has_perf=False), WEFT, "itrace", "traced", "--engine", "step", *command)
    assert set(ends()) == {"returned"} and instructions()[-1]["symbol"] == "traced"


@every_build
def test_a_fast_timer_changes_nothing_but_the_handlers(variant):
    paths = []
    for listing in trace_both("timer.c", variant):
        paths.append(
            path_of({**line, "after_signal": 0} for line in listing if line["symbol"] in ("work", "mix"))
        )
    assert paths[0] == paths[1]


@pytest.mark.parametrize("mode", [[], ["--memory", "--times"]], ids=["path", "memory"])
def test_signals_land_anywhere_in_translated_code(mode):
    rounds = 500_000 if mode else 5_000_000 if is_sanitized() else 10_000_000
    itrace("traced", *mode, "--", build("hazards/timer.c", "-O2"), rounds)
    counts = functions()
    assert counts["on_tick"]["calls"] > 20
    mix = profile("--annotate", "mix")["annotation"]
    assert {line["count"] for line in mix if not line["asm"].startswith(("xor", "pushf", "popf"))} == {
        rounds,
        3 * rounds,
    }


@pytest.mark.parametrize("mode", [[], ["--memory", "--times"]], ids=["path", "memory"])
def test_vector_state_survives_full_logs(mode):
    itrace("traced", "--calls", "all", *mode, "--", build("hazards/vectors.c", "-O2"), 3_000_000)
    decrement = [line for line in profile("--annotate", "with_sse")["annotation"] if line["asm"] == "dec rdi"]
    assert [line["count"] for line in decrement] == [3_000_000]


@every_build
def test_hot_code_leaves_its_usual_path(variant):
    program = build("hazards/hot.c", variant[1], compiler=variant[0])
    options = [option for option in MODES[variant] if option in ("--memory", "--times")]
    expected = run(program).stdout
    tails = []
    # Arguments of one length leave the stack at one address.
    for engine, rounds in (("translate", "400000"), ("step", "000000")):
        command = ["--last", 15_000, "--", "setarch", "-R", program, rounds]
        assert itrace("traced", *options, *command, engine=engine).stdout == expected
        listing = instructions()
        tail = listing[[line["symbol"] for line in listing].index("forget") :]
        tails.append((path_of(tail), accesses_of(tail, "access", "address", "size")))
        assert "--memory" not in options or check_values(tail) > 1000
    assert tails[0] == tails[1] and len(tails[0][0]) > 3000


@every_build
def test_longjmp(variant):
    listing = agreed_path("jumps.c", variant)
    assert ends() == ["unwound", "unwound", "returned"]
    assert depths_of("landed", listing) == [1, 1, 1]
    assert not any(line["symbol"] == "main" for line in listing)


def test_a_handler_on_its_own_stack_is_left_by_longjmp():
    agreed_path("jumps.c", BUILDS[1], "on_signal")
    assert ends() == ["unwound"]


def test_an_unwinder_that_ends_with_a_return():
    assert len(agreed_path("jumps.c", BUILDS[1], "thrower")) == 2 and ends() == ["unwound"]


def test_backtrace_sees_the_original_callers():
    translated, stepped = trace_both("jumps.c", BUILDS[1], "unwinding", "--skip", "1")
    assert path_of(translated) == path_of(stepped)


@every_build
def test_exceptions(variant):
    listing = agreed_path("exceptions.cpp", variant)
    assert ends() == ["returned", "unwound"]
    assert depths_of("landed()", listing) == [1]
    assert not any(line["symbol"].startswith("main") for line in listing if line["symbol"])


@every_build
def test_coroutines(variant):
    listing = agreed_path("coroutines.c", variant, lazy=True)
    assert ends() == ["returned"] and depths_of("finished", listing) == [1]
    assert depths_of("add", listing) == [2] * 6
    assert functions()["body"]["calls"] == 2


@every_build
def test_each_version_of_generated_code_is_listed(variant):
    listing = agreed_path("generated.c", variant)
    loads = [
        line["asm"] for line in listing if line["symbol"] in (None, "patched") and line["bytes"][:2] == "b8"
    ]
    assert loads == [f"mov eax, {value:#x}" for value in (1, 2, 3, 9, 10, 11, 12, 20, 21, 22, 1, 2, 3)]


@every_build
def test_children_run_natively(variant):
    assert "only_in_child" not in {line["symbol"] for line in agreed_path("children.c", variant)}


@every_build
def test_threads_are_traced_at_once(variant):
    for listing in trace_both("threads.c", variant):
        assert len({line["tid"] for line in listing}) == 3 == len(depths_of("traced", listing))
    assert ends() == ["returned"] * 3


@every_build
def test_the_vdso_is_traced_and_left(variant):
    for listing in trace_both("clock.c", variant):
        assert "[vdso]" in {line["module"] for line in listing}
        assert (listing[-1]["symbol"], listing[-1]["depth"]) == ("traced", 0)


@every_build
def test_restartable_sequences_are_gaps(variant):
    for listing in trace_both("rseq.c", variant):
        assert [line.get("after_gap") for line in listing].count("rseq") >= 40


@pytest.mark.parametrize("variant", [BUILDS[0], BUILDS[3]], ids="".join)
def test_lazy_binding(variant):
    assert "_dl_fixup" in {line["symbol"] for line in agreed_path("library_calls.c", variant, lazy=True)}


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    Path("random.s").write_text(random_program(random.Random(seed)))
    run("gcc", "random.s", "-o", "random", "-no-pie" if seed % 3 == 0 else "-pie")
    translated, stepped = trace_program("./random", "traced", *MODES[BUILDS[seed % 4]])
    assert path_of(translated) == path_of(stepped) and len(stepped) > 100
    assert [line.get("memory") for line in translated] == [line.get("memory") for line in stepped]
    assert (check_values(translated) > 100) == ("--memory" in MODES[BUILDS[seed % 4]])


QUERY = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) select sum(i * i % 7) from n"
SCRIPT = "import json, re, zlib; print(zlib.crc32(re.sub('1+', 'x', json.dumps(list(range(9999)))).encode()))"


@pytest.mark.parametrize(
    ("function", "command"),
    [
        ("sqlite3_step", ["sqlite3", ":memory:", QUERY]),
        ("Py_BytesMain", ["/usr/bin/python3", "-c", SCRIPT]),
        ("__libc_start_main", ["zstd", "--single-thread", "-9", "-c", "/usr/bin/env"]),
    ],
    ids=["sqlite3", "python3", "zstd"],
)
def test_real_programs(function, command):
    require_tool(command[0])
    assert itrace(function, "--calls", "all", "--", *command).stdout == run(*command).stdout
    counts = profile()
    assert counts["instructions"] == sum(function["self"] for function in counts["functions"]) > 1_000_000


def test_the_engines_agree_on_sqlite():
    require_tool("sqlite3")
    paths = []
    for engine in ENGINES:
        command = ["setarch", "-R", "sqlite3", ":memory:", QUERY]
        itrace("sqlite3_step", "--memory", "--max-instructions", 30_000, "--", *command, engine=engine)
        listing = instructions()
        paths.append((path_of(listing), accesses_of(listing, "access", "address", "size")))
        assert check_values(listing) > 10_000
    assert paths[0] == paths[1]


@pytest.mark.parametrize("source", sorted((PROGRAMS / "hazards").glob("*.c*")), ids=lambda path: path.name)
def test_every_thread_is_traced_from_its_start(source, monkeypatch):
    monkeypatch.setenv("CHILDREN_ARE_TRACED", "1")
    program = build(f"hazards/{source.name}", "-O2", "-Wl,-z,now", compiler="gcc")
    native = run(program, status=None)
    if native.returncode == MISSING_CAPABILITY:
        pytest.skip("the kernel or the C library lacks what this program needs")
    assert itrace("--memory", "--times", "--last", 100, "--", program).stdout == native.stdout
    assert set(ends()) <= {"exited", "replaced"}
    assert [line for line in instructions() if line["call"] == 1][-1]["asm"] == "syscall"
