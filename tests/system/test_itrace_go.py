"""`weft itrace` follows a goroutine, through moves of its stack and from thread to thread."""

import pytest
from harness import WEFT, require_tool, run
from itrace_support import (
    ENGINES,
    PROGRAMS,
    depths_of,
    each_breakpoint,
    ends,
    functions,
    instructions,
    itrace,
    launcher,
    profile,
)

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    require_tool("go")
    path = tmp_path_factory.mktemp("go") / "goroutines"
    run("go", "build", "-o", path, PROGRAMS / "itrace/goroutines.go")
    return path


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stack_that_grows(program, engine):
    levels = 301
    if engine == "step":
        itrace("main.descend", "--skip", 298, "--", program, engine=engine)
        levels = 3
    else:
        assert itrace("main.grows", "--", program).stdout == "done\n"
        assert depths_of("main.landmark", instructions()) == [1] and "runtime.copystack" in functions()
    assert ends() == ["returned"] and functions()["main.descend"]["calls"] >= levels
    assert instructions()[-1].items() >= {"asm": "ret", "depth": 0}.items()


@each_breakpoint
def test_skip_counts_a_call_once_though_its_stack_grows(program, has_perf):
    command = [*launcher(has_perf), WEFT, "itrace", "main.descend", "--skip"]
    assert "called only 301 times" in run(*command, 301, "--", program).stderr
    run(*command, 300, "--", program)
    listing = instructions()
    assert ends() == ["returned"] and listing[0]["offset"] == 0
    assert [line["asm"] for line in listing if line["symbol"] == "main.descend"].count("ret") == 1


@each_breakpoint
@pytest.mark.parametrize(("calls", "count"), [("1", 1), ("all", 8)])
def test_sleeps_are_left_out(program, has_perf, calls, count):
    assert (
        run(*launcher(has_perf), WEFT, "itrace", "main.sleeps", "--calls", calls, "--", program).stdout
        == "done\n"
    )
    listing = instructions()
    assert ends() == ["returned"] * count and depths_of("main.landmark", listing) == [1] * 5 * count
    assert not {"main.bystander", "runtime.schedule"} & set(functions())
    assert [line.get("after_gap") for line in listing].count("parked") >= 10 * count
    assert count == 1 or len({(line["call"], line["tid"]) for line in listing}) > count


def test_preemption_by_a_signal(program):
    itrace("main.spins", "--", program)
    assert ends() == ["returned"] and functions()["runtime.asyncPreempt.abi0"]["calls"] > 0
    last = instructions("--range", f"{profile()['instructions'] - 10}:")
    assert depths_of("main.landmark", last) == [1]


@pytest.mark.parametrize(
    ("name", "end"),
    [("panics", "unwound"), ("recovers", "returned"), ("exits", "exited"), ("blocks", "exited")],
)
def test_other_ends(program, name, end):
    assert itrace(f"main.{name}", "--", program).stdout == "done\n"
    assert ends() == [end] and "main.bystander" not in functions()
