"""Where the requests of an asyncio server await, checked against the coroutines' own frames."""

import json
import time

import pytest
from explain_support import explain
from harness import weft
from omitted_switches import needs_every_switch
from server_support import Client, explaining, http_request, server_printing_port
from test_python_frames import PROGRAMS, VERSIONS, python_of

PLACES = {
    "back_off": ("sleep", "back_off"),
    "reserve": ("lock", "reserve"),
    "admit": ("semaphore", "reserve"),
    "take_order": ("condition", "take_order"),
    "offload": ("future", "offload"),
    "export": ("sleep", "rows"),
}


def awaiting_server(version):
    return server_printing_port(python_of(version), PROGRAMS / "awaiting.py")


def awaits_by_request():
    """A recorder that gets no CPU misses an await, so each request is made more than once."""
    found = {}
    for span in explain("--top", 1000)["spans"]:
        assert sum(part["ns"] for part in span["parts"]) == span["duration_ns"]
        parts = [
            part for part in span["parts"] if part.get("stack") and part["stack"][0]["symbol"] == "[await]"
        ]
        found.setdefault(span["fields"]["request"][5:], []).extend(parts)
    return {name: sorted(parts, key=lambda part: -part["ns"]) for name, parts in found.items()}


@pytest.mark.parametrize("version", VERSIONS)
@needs_every_switch
def test_each_kind_of_await_has_its_cause_and_frames(version):
    with awaiting_server(version) as server, Client(server.port) as client, explaining(server.pid):
        replies = {name: client.get(f"/{name}", b"\nend") for name in [*PLACES, *PLACES]}
    awaits = awaits_by_request()
    for name, place in PLACES.items():
        part = awaits[name][0]
        assert (part["cause"], part["function"]) == place
        expected = json.loads(replies[name].split(b"\r\n\r\n")[1][:-3])
        frames = [[frame["file"], frame["line"]] for frame in part["stack"][1:]]
        assert frames[2 if name == "export" else 0 :] == expected
    assert "in back_off (awaiting.py:11) from serve, in an await" in weft("explain", "--top", 20).stdout


@needs_every_switch
def test_requests_that_share_a_loop_get_only_their_own_awaits():
    with (
        awaiting_server("3.11") as server,
        Client(server.port) as holding,
        Client(server.port) as client,
        explaining(server.pid),
    ):
        holding.send(http_request("/hold"))
        for name in ["back_off", "reserve"] * 2:
            client.get(f"/{name}", b"\nend")
        for _ in range(100):
            client.get("/ping", b"\nend")
            time.sleep(0.001)
        client.get("/release", b"\nend")
        holding.receive(b"\nend")
    places = {name: {part["function"] for part in parts} for name, parts in awaits_by_request().items()}
    # A look can find a connection's task still in the read of its request.
    assert {name: functions - {"serve"} for name, functions in places.items()} == {
        "hold": {"hold"},
        "back_off": {"back_off"},
        "reserve": {"reserve"},
        "ping": set(),
        "release": set(),
    }


@pytest.mark.parametrize("version", VERSIONS)
@needs_every_switch
def test_a_task_of_uvicorn_s_is_known_by_its_client(version):
    with (
        awaiting_server(version) as server,
        Client(server.port) as one,
        Client(server.port) as other,
        explaining(server.pid),
    ):
        for _ in range(3):
            one.send(http_request("/asgi/back_off"))
            other.get("/asgi/reserve", b"\nend")
            one.receive(b"\nend")
        one.get("/asgi/ping/linger", b"\nend")
        one.get("/asgi/take_order", b"\nend")
    places = {name: {part["function"] for part in parts} for name, parts in awaits_by_request().items()}
    assert (places["asgi/back_off"], places["asgi/reserve"]) == ({"back_off"}, {"reserve"})
    assert "hold" not in places["asgi/take_order"]


@needs_every_switch
def test_a_future_leads_to_the_thread_that_fulfils_it():
    with awaiting_server("3.11") as server, Client(server.port) as client, explaining(server.pid):
        for _ in range(5):
            client.get("/offload", b"\nend")
    activities = [
        each for part in awaits_by_request()["offload"] for each in part.get("waker", {}).get("parts", [])
    ]
    assert ("sleep", "resize") in [(each["cause"], each.get("function")) for each in activities]


@needs_every_switch
def test_a_call_upstream_has_its_place_unless_the_request_sleeps_meanwhile():
    with awaiting_server("3.11") as server, Client(server.port) as client, explaining(server.pid):
        for name in ["call", "call_in_background", "poll_for_call"] * 3:
            client.get(f"/{name}", b"\nend")
    awaits = awaits_by_request()
    assert ("upstream", "call") in [(part["cause"], part["function"]) for part in awaits["call"]]
    assert "upstream" in {part["cause"] for part in awaits["poll_for_call"]}
    causes = {part["cause"] for part in awaits["call_in_background"]}
    assert "sleep" in causes and "upstream" not in causes


@needs_every_switch
def test_a_blocked_loop_is_not_taken_for_an_await():
    with awaiting_server("3.11") as server, Client(server.port) as client, explaining(server.pid):
        client.get("/back_off", b"\nend")
        client.get("/be_blocked", b"\nend")
    (span,) = explain("--filter", 'request == "GET /be_blocked"')["spans"]
    assert next(part for part in span["parts"] if part["cause"] == "sleep")["function"] == "block"


@needs_every_switch
def test_an_await_that_is_over_is_not_blamed_while_another_request_blocks_the_loop():
    with (
        awaiting_server("3.11") as server,
        Client(server.port) as napping,
        Client(server.port) as blocking,
        explaining(server.pid),
    ):
        for _ in range(3):
            napping.send(http_request("/nap_twice"))
            time.sleep(0.025)
            blocking.get("/block", b"\nend")
            napping.receive(b"\nend")
    spans = explain("--top", 3, "--filter", 'request == "GET /nap_twice"')["spans"]
    assert "queued" in [max(span["parts"], key=lambda part: part["ns"])["cause"] for span in spans]


@needs_every_switch
def test_a_task_that_only_writes_replies_lends_them_no_awaits():
    with awaiting_server("3.11") as server, Client(server.port) as client, explaining(server.pid):
        for name in ["back_off", "through_queue"] * 3:
            client.get(f"/{name}", b"\nend")
    awaits = awaits_by_request()
    assert awaits["back_off"] and not awaits["through_queue"]
