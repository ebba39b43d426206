"""`weft profile` on stacks, and flame graphs."""

import json
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import events, program, weft
from itrace_support import functions, profile
from kernel_support import require
from omitted_switches import needs_every_switch
from picture_support import MARKUP, MS, SUBJECT, record, record_hostile_names, write_schedule
from stack_support import require_kernel_events

SVG = "{http://www.w3.org/2000/svg}"


def paths(*arguments, below="main"):
    """The total of each chain of calls, from the function `below` on; with None, whole."""
    found, path = Counter(), []
    for node in profile("--tree", *arguments)["tree"]:
        path[node["depth"] :] = [node["symbol"]]
        if below is None or below in path:
            found[";".join(path[path.index(below) if below else 0 :])] += node["total"]
    return found


def boxes(*arguments):
    """A flame graph's (name, depth, start, width), the last two in percent."""
    root = ElementTree.fromstring(weft("profile", "--flame-graph", "-o", "-", *arguments).stdout)
    return [
        (
            box.find(f"{SVG}text").text,
            int(box.get("y")) // 18,
            float(box.get("x")[:-1]),
            float(box.get("width")[:-1]),
        )
        for box in root.find(f"{SVG}svg")
    ]


def test_events_are_counted_or_weighed():
    record("allocate")
    assert paths("-e", "allocate") == {
        "main": 6,
        "main;serve": 4,
        "main;serve;allocate": 3,
        "main;serve;recurse": 1,
        "main;serve;recurse;recurse": 1,
        "main;serve;recurse;recurse;recurse": 1,
        "main;serve;recurse;recurse;recurse;allocate": 1,
        "main;allocate": 2,
    }
    weighed = functions("--weight", "bytes")
    counts = {name: (row["self"], row["total"], row["count"]) for name, row in weighed.items()}
    # A recursion counts once, and a negative weight as nothing.
    assert (counts["allocate"], counts["recurse"]) == ((1035, 1035, 6), (0, 1000, 1))
    summary = profile("--weight", "bytes", "--filter", "bytes >= 10")
    assert [summary[key] for key in ("of", "unit", "total", "count", "lost")] == [
        "events",
        "bytes",
        1030,
        4,
        0,
    ]
    assert (
        "1,035 100.0%  1,035 100.0%       6  allocate  (picture_subject)"
        in weft("profile", "--weight", "bytes").stdout
    )
    assert "did you mean bytes" in weft("profile", "--weight", "byte", status=1).stderr


def test_spans_groups_and_callers():
    record("allocate")
    assert profile("-e", "allocate", "--span", "request")["total"] == 4
    assert "did you mean subject:request" in weft("profile", "--span", "subject:requets", status=1).stderr
    groups = {
        node["symbol"]: node["total"]
        for node in profile("--tree", "--by", "event")["tree"]
        if node["depth"] == 0
    }
    assert groups == {"subject:allocate": 6, "subject:request_begin": 1, "subject:request_end": 1}
    assert paths("--by", "thread", below=None)["picture_subject"] == 8
    callers = paths("--callers", "--weight", "bytes", below=None)
    assert [callers[f"allocate;{name}"] for name in ("recurse", "serve", "main")] == [1000, 30, 5]
    lines = [
        row["line"] for row in profile("-e", "allocate", "--lines")["functions"] if row["symbol"] == "main"
    ]
    assert len(set(lines)) == 3


def test_samples_agree_with_the_report():
    require("perf")
    record("burn", options=["--sample", 1000])
    samples = events("-e", "cpu:sample")
    expected = Counter()
    for sample in samples:
        named = {
            (frame["symbol"], frame["module"])
            for frame in sample["context"]["callstack_user"]
            if frame["symbol"]
        }
        expected.update(dict.fromkeys(named, sample["fields"]["period_ns"]))
    summary = profile()
    found = {(row["symbol"], row["module"]): row["total"] for row in summary["functions"]}
    assert {function: found[function] for function in expected} == expected
    assert (summary["of"], summary["unit"], summary["count"]) == ("samples", "ns", len(samples))
    assert sum(row["self"] for row in summary["functions"]) == summary["total"] == len(samples) * MS
    own = functions("--frames", "own")["burn"]
    assert own["self"] == own["total"] == expected["burn", SUBJECT.name]


def test_the_same_addresses_in_another_plugin():
    for letter in "ab":
        shutil.copy(program(f"stack_plugin_{letter}.so"), f"{letter}.so")
    record("plugins", "./a.so", "./b.so", "./a.so", subject=program("stack_subject"))
    assert [functions()[f"inside_{letter}"]["total"] for letter in "ab"] == [2, 1]


def test_a_stack_that_is_cut_says_so():
    record("allocate", options=["--context", "callstack-user", "--stack-depth", 2])
    assert paths("-e", "allocate", below=None)["[cut short];serve;allocate"] == 3


def test_time_off_the_cpu_in_a_trace_dat():
    trace = write_schedule()
    assert paths("--off-cpu", "--by", "thread", trace, below=None) == {
        "alpha": 5 * MS,
        "alpha;do_nap": 5 * MS,
        "alpha;do_nap;schedule": 5 * MS,
        "alpha;do_nap;schedule;[runnable]": 2 * MS,
        "beta": 4 * MS,
        "beta;[runnable]": 4 * MS,
    }
    rows = functions("--off-cpu", "--by", "thread", trace)
    assert {name: rows[name]["count"] for name in ("alpha", "do_nap", "beta")} == {
        "alpha": 1,
        "do_nap": 1,
        "beta": 1,
    }
    # Its wake-up and return are in beta's events.
    assert profile("--off-cpu", "-p", 100, trace)["total"] == 5 * MS
    assert paths("-e", "sched_switch", trace, below=None) == {"do_nap": 1, "do_nap;schedule": 1}


@pytest.mark.parametrize(("begin", "end", "ms"), [(0, 2, 1), (2, 10, 4), (2, 3, 1)])
def test_a_wait_is_clipped_to_the_range(begin, end, ms):
    selection = "-p", 100, "--begin", f"+{begin}ms", "--end", f"+{end}ms"
    assert (
        functions("--off-cpu", "--frames", "all", *selection, write_schedule())["do_nap"]["total"] == ms * MS
    )


def test_a_span_that_began_before_the_range_still_counts():
    record("allocate")
    second = events("-e", "allocate")[1]["ts"]
    begin = f"{second // 10**9}.{second % 10**9:09}"
    assert profile("-e", "allocate", "--span", "request", "--begin", begin)["total"] == 3


@needs_every_switch
def test_time_off_the_cpu_agrees_with_explain():
    require_kernel_events()
    record("nap", options=["--explain"])
    (span,) = json.loads(weft("explain", "--json").stdout)["spans"]
    waited = sum(part["ns"] for part in span["parts"] if part["state"] in ("blocked", "runnable"))
    inside = functions("--off-cpu", "--span", "request")
    assert sum(row["self"] for row in inside.values()) == waited
    assert 0 < inside["nap"]["self"] < functions("--off-cpu")["nap"]["self"]


@needs_every_switch
def test_a_wait_whose_stack_is_cut_says_so():
    require_kernel_events()
    for depth, is_cut in [(2, True), (100, False)]:
        record("nap", options=["--explain", "--stack-depth", depth])
        assert ("[cut short]" in functions("--off-cpu", "--span", "request")) == is_cut


def test_a_flame_graph_has_the_widths_of_the_tree():
    record("allocate")
    drawn = boxes("--weight", "bytes")
    assert drawn[0] == ("all", 0, 0, 100)
    depth = next(depth for name, depth, *_ in drawn if name == "main")
    in_bytes = [
        (name, level - depth, round(x * 10.35), round(width * 10.35)) for name, level, x, width in drawn
    ]
    assert [box for box in in_bytes if 0 < box[1] <= 2] == [
        ("serve", 1, 0, 1030),
        ("recurse", 2, 0, 1000),
        ("allocate", 2, 1000, 30),
        ("allocate", 1, 1030, 5),
    ]
    assert len(boxes("-n", 2)) == 3


def test_a_flame_graph_of_instructions():
    weft("itrace", "serve", "--no-tracepoints", "--", SUBJECT, "allocate")
    tree = profile("--tree")["tree"]
    drawn = boxes()[1:]
    assert [(name, depth - 1) for name, depth, *_ in drawn] == [
        (node["symbol"], node["depth"]) for node in tree
    ]
    assert [round(width * tree[0]["total"] / 100) for *_, width in drawn] == [node["total"] for node in tree]
    callers = profile("--callers")["tree"]
    assert sum(node["total"] for node in callers if node["depth"] == 0) == tree[0]["total"]


def test_names_stay_text():
    record_hostile_names()
    shown = MARKUP.replace("=", ":") + r"\x1b[2J\xff"
    picture = weft("profile", "--flame-graph", "--by", "thread", "-o", "-").stdout
    root = ElementTree.fromstring(picture)
    assert {element.tag.removeprefix(SVG) for element in root.iter()} == {
        "svg",
        "style",
        "rect",
        "text",
        "title",
        "script",
    }
    titles = [title.text for title in root.iter(f"{SVG}title")]
    assert any(title.startswith(shown + r"\uffff\u202e (<b>&.bin)") for title in titles)
    assert any(title.startswith("</script><b>\n") for title in titles)
    assert "\x1b" not in weft("profile").stdout
    assert any(name.startswith(MARKUP.replace("=", ":") + "\x1b") for name in functions())


def test_a_flame_graph_replaces_only_its_own_kind():
    record("allocate")
    for _ in range(2):
        assert "wrote weft.svg" in weft("profile", "--flame-graph").stderr
    Path("host.dat").write_text("precious")
    for path in ("host.dat", "weft.trace", "missing/a.svg", "/dev/full"):
        assert path in weft("profile", "--flame-graph", "-o", path, status=1).stderr
    assert Path("host.dat").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["host.dat", "weft.svg", "weft.trace"]


def test_a_trace_with_nothing_to_profile():
    record("allocate", options=[])
    assert "--sample 1000" in weft("profile", status=1).stderr
    assert "--explain" in weft("profile", "--off-cpu", status=1).stderr
    assert "weft itrace" in weft("profile", "--annotate", "serve", status=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--flame-graph --json",
        "-o a.svg",
        "--off-cpu -e x",
        "--annotate f --tree",
        "--call 1 --off-cpu",
        "--by x",
        "--frames x",
    ],
)
def test_options_that_make_no_sense(options):
    assert "weft: error" in weft("profile", *options.split(), status=2).stderr
