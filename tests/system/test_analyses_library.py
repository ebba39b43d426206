"""libweft and the Python module explain and profile as the commands do."""

import errno
import importlib
import json
import pickle
import sys
import warnings

import pytest
from explain_support import Timeline, explain
from harness import SOURCE, program, run, weft
from itrace_support import profile
from picture_support import SUBJECT
from python_support import PACKAGES, environment, require_module
from stack_support import require_kernel_events

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    require_kernel_events()
    folder = tmp_path_factory.mktemp("shop")
    weft("record", "--explain", "--", program("shop"), cwd=folder)
    return folder / "weft.trace"


@pytest.fixture
def module(monkeypatch):
    require_module()
    monkeypatch.syspath_prepend(PACKAGES)
    return importlib.import_module("weft")


@pytest.mark.parametrize(("mode", "options"), [("text", []), ("json", ["--json"])])
def test_results_outlive_the_reader_and_print_as_the_commands_do(shop, mode, options):
    commands = [["explain"], ["profile", "--off-cpu", "--callers"]]
    printed = "".join(weft(*command, *options, shop).stdout for command in commands)
    assert run(program("print_analyses"), mode, shop).stdout == printed


def test_the_caller_s_reader_is_left_alone(shop):
    run(program("print_analyses"), "reader", shop)


def test_a_selection_of_events_is_not_explained(shop, module):
    assert "needs every event" in run(program("print_analyses"), "selected", shop, status=1).stderr
    for selection in (module.open(shop).select("shop"), module.open(shop).select(pids=1)):
        with pytest.raises(module.Error, match="needs every event"):
            selection.explain()


def test_the_examples(shop):
    spans = explain("--top", 100, shop)["spans"]
    lines = run(program("slowest_spans"), shop).stdout.splitlines()
    for line, span in zip(lines, spans[:3], strict=True):
        assert line.startswith(f"{span['name']}, {span['duration_ns']} ns: {span['parts'][0]['cause']}")

    rows = profile("--off-cpu", "--span", "*", "-n", 5, shop)["functions"]
    assert run(program("longest_waits"), shop).stdout == "".join(
        f"{row['self']} ns in {row['symbol']}\n" for row in rows
    )

    table = run(sys.executable, SOURCE / "examples/analyses/time_by_cause.py", shop, env=environment()).stdout
    times = {cause: int(ns.replace(",", "")) for ns, _, cause in map(str.split, table.splitlines())}
    assert {"cpu", "lock", "sleep"} <= times.keys()
    assert sum(times.values()) == sum(span["duration_ns"] for span in spans)


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, []),
        ({"top": 3}, ["--top", 3]),
        ({"span": "checkout", "filter": "id < 50"}, ["--span", "checkout", "--filter", "id < 50"]),
        ({"span": ["shop:*"]}, ["--span", "shop:*"]),
        (
            {"between": ("sched_waking", "sched_switch"), "key": "pid,next_pid"},
            ["--between", "sched_waking,sched_switch", "--key", "pid,next_pid"],
        ),
    ],
)
def test_python_explains(shop, module, keywords, options):
    result = module.open(shop).explain(**keywords)
    assert result["spans"] and result == explain(*options, shop)
    assert pickle.loads(pickle.dumps(result)) == json.loads(json.dumps(result))


def test_python_explains_a_range_of_time(shop, module):
    reader = module.open(shop)
    end_ns = reader.explain(top=1)["spans"][0]["begin_ns"] - 1
    expected = explain("--end", f"{end_ns}ns", shop)
    assert reader.explain(end_ns=end_ns) == reader.select(end_ns=end_ns).explain() == expected
    assert expected != reader.explain()


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, ""),
        ({"tree": True, "limit": 5}, "--tree -n 5"),
        ({"callers": True, "frames": "user"}, "--callers --frames user"),
        ({"off_cpu": True, "span": "checkout", "by": "thread"}, "--off-cpu --span checkout --by thread"),
        ({"event": "cpu:sample", "weight": "period_ns"}, "-e cpu:sample --weight period_ns"),
        ({"lines": True}, "--lines"),
    ],
)
def test_python_profiles(shop, module, keywords, options):
    assert module.open(shop).profile(**keywords) == profile(*options.split(), shop)


def test_python_profiles_a_chain_of_selections(shop, module):
    assert module.open(shop).select("stack", "cpu").profile(event="stack:sw*") == profile(
        "-e", "stack:switch", shop
    )


def test_python_profiles_instructions(module):
    weft("itrace", "serve", "--no-tracepoints", "--", SUBJECT, "allocate")
    reader = module.open("weft.trace")
    assert reader.profile() == profile()
    assert reader.profile(call=1, tree=True) == profile("--call", 1, "--tree")
    assert reader.profile(annotate="serve") == profile("--annotate", "serve")


def test_python_counts_losses_and_reads_past_them(module):
    timeline = Timeline()
    timeline.lose(10, 20)
    timeline.add(100, 1, "app:work_begin", 7)
    timeline.add(300, 1, "app:work_end")
    timeline.write()
    reader = module.open("weft.trace")
    with warnings.catch_warnings(action="error"):
        result = reader.explain()
    assert (result["lost"], result["spans"][0]["duration_ns"]) == (5, 200)
    with pytest.raises(module.Error) as raised:
        reader.profile()
    assert raised.value.errno == errno.ENODATA


def test_python_refuses_bad_options(shop, module):
    reader = module.open(shop)
    for error, words, call in [
        (ValueError, "top", lambda: reader.explain(top=0)),
        (TypeError, "top", lambda: reader.explain(top="3")),
        (ValueError, "two events", lambda: reader.explain(key="id")),
        (module.Error, "did you mean", lambda: reader.explain(span="shop:chekout")),
        (ValueError, "'thread'", lambda: reader.profile(by="threads")),
        (module.Error, "every event", lambda: reader.profile(off_cpu=True, event="sched")),
        (module.Error, "annotate", lambda: reader.profile(annotate="main", tree=True)),
    ]:
        with pytest.raises(error, match=words):
            call()
    reader.close()
    with pytest.raises(ValueError, match="closed"):
        reader.explain()
