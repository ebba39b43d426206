"""Probes on Go, whose stacks move, whose calls change threads, and which has a calling convention of its own."""

import json
from pathlib import Path

import pytest
from go_support import GO_VERSIONS, build_go
from harness import info, run, weft
from kernel_support import require
from probe_support import PROGRAMS, build, fields_of, probed_calls, record_probes

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return build("go build", PROGRAMS / "calls.go", output=tmp_path_factory.mktemp("go") / "calls")


def test_arguments_and_results(calls):
    record_probes(["main.order", "main.crowded"], calls)
    order, crowded = ((begin["fields"], end["fields"]) for _, begin, end in probed_calls())
    assert {"item": "tea", "at_tag": -3, "at_x": 4, "count": 5}.items() <= order[0].items()
    assert (order[1]["ret"], order[1]["ret1"]) == (8, "ea") and order[1]["ret2_tab"] != "0x0"
    assert crowded == (
        dict(zip("abcdefghij", range(1, 11), strict=True), last="last"),
        {"ret": 59 + ord("l")},
    )


@pytest.mark.parametrize("version", GO_VERSIONS)
def test_arguments_on_the_stack(version):
    Path("stacked.go").write_text("""package main
type payer struct { id int8; name string }
//go:noinline
func pay(a, b, c, d, e, f, g, h int, to string, ok bool, urgent bool, by payer, unused int16) (int, [2]int) {
	return len(to) + len(by.name), [2]int{}
}
//go:noinline
func hidden(_ int, b, c, d, e, f, g, h int, to string) int { return len(to) }
func main() {
	pay(1, 2, 3, 4, 5, 6, 7, 8, "alice", true, false, payer{-3, "bob"}, 9)
	hidden(1, 2, 3, 4, 5, 6, 7, 8, "carol")
}""")
    subject = build_go(version, "stacked.go")
    record_probes(["main.pay", "main.hidden"], subject)
    numbers = dict(zip("abcdefgh", range(1, 9), strict=True))
    others = {"to": "alice", "ok": True, "urgent": False, "by_id": -3, "by_name": "bob", "unused": 9}
    assert fields_of("main.pay_begin") == [numbers | others]
    # Go 1.19 does not describe a parameter that has no name, so the others' places cannot be worked out.
    hidden = fields_of("main.hidden_begin")[0]
    assert (hidden["h"], hidden.get("to", "carol")) == (8, "carol")
    record_probes(["main.hidden"], subject, options=["--signature", "s64, " * 8 + "string to"])
    assert fields_of("main.hidden_begin")[0]["to"] == "carol"


@pytest.mark.parametrize("version", GO_VERSIONS)
def test_generic_functions_and_named_strings(version):
    Path("generic.go").write_text("""package main
type ID string
var last ID
//go:noinline
func find[T any](key T, id ID) T { last = id; return key }
func main() { find("tea", "a-7") }""")
    record_probes(["main.find*"], build_go(version, "generic.go"))
    (fields,) = (begin["fields"] for name, begin, _ in probed_calls() if "go.shape" in name)
    assert fields == {"key": "tea", "id": "a-7"}


def test_an_assembly_function_has_the_name_that_stacks_show(calls):
    record_probes(["runtime.sched_getaffinity"], calls)
    assert any("sched_getaffinity" in name for name, _, _ in probed_calls())


@pytest.mark.parametrize(
    ("how", "is_open"),
    [('panic("bad")', False), ("runtime.Goexit()", False), ("select {}", True), ("for { }", True)],
)
def test_a_call_without_an_end_lasts_only_while_its_goroutine_is_in_it(how, is_open):
    require("bpf")
    Path("left.go").write_text(f"""package main
import ("runtime"; "time")
//go:noinline
func parse() {{ time.Sleep(2 * time.Millisecond); {how} }}
//go:noinline
func try() {{ defer func() {{ recover() }}(); parse() }}
//go:noinline
func rest(levels int) {{ if levels > 0 {{ rest(levels - 1) }}; time.Sleep(time.Hour) }}
func main() {{
	time.Sleep(50 * time.Millisecond)
	go func() {{ try(); rest(300) }}()
	time.Sleep(600 * time.Millisecond)
	runtime.Gosched()
}}""")
    weft("record", "--explain", "--probe", "main.parse", "--", build("go build", "left.go"))
    spans = json.loads(weft("explain", "--json").stdout)["spans"]
    assert any(span["duration_ns"] > 300_000_000 for span in spans) == is_open


def test_a_parameter_that_is_assigned_another(calls):
    record_probes(["main.atLeast"], calls)
    assert fields_of("main.atLeast_begin")[0] in ({"low": 8, "value": 20}, {"low": 8})


def test_jump_tables_wrappers_panics_and_growing_stacks(calls):
    result = record_probes(["main.route", "main.recovers", "main.(*outer).Add", "main.deep"], calls)
    assert result.stdout == run(calls).stdout
    assert "warning" not in result.stderr
    ended = [(name, begin["fields"], end["fields"]["ret"]) for name, begin, end in probed_calls()]
    assert [ret for name, _, ret in ended if name == "main.route"] == [1, 501, 33, 14, 44, 8, 61, 7, -1]
    assert [ret for name, _, ret in ended if name == "main.recovers"] == [-1]
    assert [ret for name, _, ret in ended if name == "main.(*outer).Add"] == [311]
    depths = [(fields["levels"], ret) for name, fields, ret in ended if name == "main.deep"]
    assert depths == [(level, level) for first in (1, 500, 7, 9, 2, 300) for level in range(first, -1, -1)]


@pytest.mark.parametrize("has_dwarf", [True, False])
def test_concurrent_calls_give_one_span_each(calls, has_dwarf):
    subject = calls if has_dwarf else build("go build -ldflags=-w", PROGRAMS / "calls.go")
    record_probes(["main.request"], subject, "concurrently")
    recorded = probed_calls()
    assert len({begin["context"]["goroutine"] for _, begin, _ in recorded}) == len(recorded) == 40
    for _, begin, end in recorded:
        milliseconds = begin["fields"]["milliseconds" if has_dwarf else "arg0"]
        assert end["fields"] == {"ret": milliseconds}
        assert end["ts"] - begin["ts"] >= milliseconds * 1_000_000
    explained = json.loads(weft("explain", "--json", "--top", "40").stdout)
    assert explained["unpaired"] == 0
    durations = sorted(end["ts"] - begin["ts"] for _, begin, end in recorded)
    assert sorted(span["duration_ns"] for span in explained["spans"]) == durations


def test_a_signature_means_gos_registers_and_strings(calls):
    record_probes(
        ["main.order"], calls, options=["--signature", "s64 first, string item, float, s8 tag -> s64"]
    )
    assert fields_of("main.order_*") == [{"first": 1, "item": "tea", "tag": -3}, {"ret": 8}]


def test_a_busy_http_server_is_unharmed():
    server = build("go build", PROGRAMS / "server.go")
    names = ["main.handle", "net.(*TCPConn).Read", "net.(*TCPConn).Write"]
    assert record_probes(names, server, "50").stdout == "400\n"
    assert info()["lost"] == 0
    recorded = probed_calls()
    assert sum(bool(end) for name, _, end in recorded if name == "main.handle") == 400
    read, written = (
        sum(end["fields"]["ret"] for name, _, end in recorded if name == wanted and end)
        for wanted in names[1:]
    )
    assert read > 400 * 100
    # The last writes may not have returned when the program exits.
    assert read - 8 * 200 <= written <= read


def test_a_glob_of_a_types_methods(calls):
    result = record_probes(["main.(*outer).*", "main.r*[es]"], calls)
    assert result.stdout == run(calls).stdout
    assert {name for name, _, _ in probed_calls()} == {"main.(*outer).Add", "main.route", "main.recovers"}
