"""The Rust crates, and a Rust server that has no tracepoints."""

import re
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder
from harness import SOURCE, events, require_tool, run, weft
from omitted_switches import needs_every_switch
from rust_support import cargo, rust_program, write_project
from server_support import Client, explaining, part_with, server_printing_port, slowest, time_in
from service_support import recording
from tracepoint_support import names_and_fields, started

pytestmark = pytest.mark.unsanitized

MS = 1_000_000
CRATE = f'path = "{SOURCE}/rust/weft"'


def test_every_macro_and_type():
    weft("record", "--", rust_program("macros"), "kinds")
    assert names_and_fields() == [
        ("test:bare", {}),
        ("test:numbers", {"low": -128, "high": 2**64 - 1, "single": 0.5}),
        ("test:more", {"real": -2.25, "type": True, "address": 16, "token": 5}),
        ("test:texts", {"host": "db", "made": "xxx", "shared": "é␀", "borrowed": "cow", "path": "/a"}),
        ("test:arrays", {"blob": [1, 2], "shorts": [-1, 2], "reals": [0.5]}),
        ("test:depth", {"value": 42}),
        ("test:note", {"message": "100% of db"}),
        ("test:trip_begin", {"key": 9, "item": "tea"}),
        ("test:trip_end", {"key": 9}),
        *[("test:generic", {"value": 1}), ("test:generic", {"value": "one"})] * 2,
        ("test:scope_begin", {"token": 5}),
        ("test:scope_end", {}),
        ("weft:snapshot", {"reason": "done"}),
    ]
    assert {kind["name"]: kind["count"] for kind in explain()["kinds"]} == {"test:scope": 1, "test:trip": 1}


def test_fields_are_evaluated_only_while_a_recorder_is_attached():
    with started(rust_program("macros"), "obey") as process:

        def is_evaluated(text):
            print(text, file=process.stdin, flush=True)
            return process.stdout.readline() == "true\n"

        assert not is_evaluated("before")
        with recording("-p", process.pid):
            assert is_evaluated("during")
        assert names_and_fields() == [("test:order_begin", {"text": "during"}), ("test:order_end", {})]
        assert not is_evaluated("after")
        Path("weft.trace").rename("first.trace")
        with recording("-p", process.pid, "-u", "other"):
            assert not is_evaluated("unpicked")


def check_that_only_the_sleeper_is_blamed(sleeper, waiter_count):
    result = explain("--top", 100)
    assert result["unpaired"] == 0
    (nap,) = (span for span in result["spans"] if span["name"] == sleeper)
    assert time_in(nap, "sleep") > 50 * MS and "suspendable" not in nap
    waiters = [span for span in result["spans"] if span["name"].endswith(":waiting")]
    assert len(waiters) == waiter_count
    for span in waiters:
        assert (
            span["suspendable"] and span["duration_ns"] >= nap["duration_ns"] and time_in(span, "sleep") == 0
        )
    return [
        span["fields"]["id"]
        for span in sorted(waiters, key=lambda span: span["begin_ns"] + span["duration_ns"])
    ]


@pytest.mark.parametrize("thread", ["turns", "turns-on-another-thread"])
@needs_every_switch
def test_guards_that_are_held_across_an_await(thread):
    run(*explain_recorder("bpf"), "record", "--explain", "--", rust_program("macros"), thread)
    leaving = [event["fields"]["id"] for event in events("-e", "test:leaving")]
    assert check_that_only_the_sleeper_is_blamed("test:nap", 3) == leaving == [0, 2, 1]


def test_a_filter_keeps_the_ends_of_suspended_spans_with_their_beginnings():
    weft("record", "-u", "waiting", "--filter", "id == 2", "--", rust_program("macros"), "turns")
    assert names_and_fields() == [("test:waiting_begin", {"id": 2}), ("test:waiting_end", {})]


def test_the_layer_records_spans_and_events_and_leaves_other_layers_alone():
    program = rust_program("layered")
    assert run(program).stdout == weft("record", "--", program).stdout == "3\n"
    assert names_and_fields()[:5] == [
        ("layered:checkout_begin", {"id": 7, "early": True}),
        ("shop.db:warn", {"message": "slow query", "rows": 3, "share": 0.5, "table_name": "t"}),
        ("layered:checkout_end", {"late": "ok"}),
        ("layered:info", {"list": "[1, 2]", "broken": "<unprintable>"}),
        ("layered:info", dict(zip("abcdefghijklmno", range(15), strict=True)) | {"others": 'p=15 q="last"'}),
    ]
    assert len(events()) == 13


@needs_every_switch
def test_an_instrumented_future_is_one_span_even_if_it_is_cancelled():
    run(*explain_recorder("bpf"), "record", "--explain", "--", rust_program("layered"))
    assert check_that_only_the_sleeper_is_blamed("layered:nap", 3) == [1, 0, 2]


def test_the_manual_s_example_compiles_out():
    example = re.search(r"```rust\n(.*?)```", (SOURCE / "docs/rust.md").read_text(), re.S)[1]
    variables = 'let (id, name, key, depth, host) = (7, "tea", 1, 3, "db");'
    write_project(
        f"#![deny(warnings)]\nfn main() {{ {variables}\n{example}}}", CRATE + ', features = ["disable"]'
    )
    cargo("build", "--target-dir", "target", env={"WEFT_LIB_DIR": "/nowhere"})
    assert "weft_detail" not in run("nm", "target/debug/user").stdout
    run("target/debug/user")


@pytest.mark.parametrize("options", ["-C opt-level=1 -g", "-O"])
@needs_every_switch
def test_a_server_with_no_tracepoints_has_its_own_function_named_for_each_cause(options):
    require_tool("/usr/bin/rustc")
    source = SOURCE / "tests/programs/rust/src/bin/server.rs"
    run("/usr/bin/rustc", "--edition", "2021", *options.split(), source, "-o", "server")
    with server_printing_port("./server") as server, Client(server.port) as client, explaining(server.pid):
        for path in ("/sleep", "/lock", "/compute", "/waits"):
            client.get(path)
    assert part_with(slowest("GET /sleep"), "sleep")["function"] == "server::wait_for_supplier"
    lock = part_with(slowest("GET /lock"), "lock")
    assert (lock["function"], lock["waker"]["comm"]) == ("server::lookup_cache", "refresher")
    assert part_with(lock["waker"], "sleep")["function"] == "server::refresh_cache"
    assert part_with(slowest("GET /compute"), "cpu")["function"] == "server::compute_price"
    waits = {(part["cause"], part.get("function")) for part in slowest("GET /waits")["parts"]}
    assert {(cause, f"server::on_{cause}") for cause in ("child", "condition", "join", "lock")} <= waits
    assert ("poll", "server::on_child") not in waits
