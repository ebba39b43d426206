"""One request through nginx, an application and PostgreSQL, to the session that holds a lock."""

import contextlib
import json
import time
from types import SimpleNamespace

import perfetto_oracle
import pytest
from explain_support import explain, names
from harness import run, weft
from picture_support import page_data
from server_support import (
    Client,
    explaining,
    free_port,
    http_request,
    nginx,
    part_with,
    slowest,
    web_application,
)
from service_support import children_of, postgresql
from tracepoint_support import needs_root, started, wait_until

pytestmark = needs_root

PLANTED_NS = 300_000_000
FRONT = 'request == "GET /shop/update"'


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    port = free_port()
    folder = tmp_path_factory.mktemp("across")
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(folder))
        database, psql = stack.enter_context(postgresql())
        application = stack.enter_context(web_application("threads", psql[3]))
        proxy = f"location /shop/ {{ proxy_pass http://127.0.0.1:{application.port}/; }} location / {{ return 200 ok; }}"
        master = stack.enter_context(nginx(f"listen 127.0.0.1:{port}; {proxy}"))
        holder = stack.enter_context(started(*psql))
        client, other = (stack.enter_context(Client(port)) for _ in range(2))
        client.get("/shop/update")

        def tell_holder(statement):
            print(f"{statement}; select pg_backend_pid();", file=holder.stdin, flush=True)
            return int(holder.stdout.readline())

        with explaining(master.pid, application.pid, database):
            holder_pid = tell_holder("begin; update t set a = 1")
            client.send(http_request("/shop/update"))
            wait_until(lambda: run(*psql, "-c", "select 1 from pg_locks where not granted").stdout)
            for _ in range(10):
                other.get("/other")
                time.sleep(PLANTED_NS / 10e9)
            tell_holder("commit")
            client.receive(b"\r\n\r\nok")
        (worker,) = children_of(master.pid)
    return SimpleNamespace(
        trace=folder / "weft.trace",
        client=client,
        worker=worker,
        application=application.pid,
        holder=holder_pid,
    )


def check_chain(scene, trace):
    span = slowest("GET /shop/update", trace)
    assert span["pid"] == scene.worker
    scene.client.check_timing(span, PLANTED_NS)
    application = part_with(span, "upstream")["upstream"]
    assert (application["request"], application["pid"]) == ("GET /update", scene.application)
    (query,) = (part for part in application["parts"] if part.get("upstream", {}).get("request") == "UPDATE")
    assert query["peer"].endswith("/.s.PGSQL.5432") and query["upstream"]["name"] == "request:postgres"
    lock = part_with(query["upstream"], "lock")
    assert lock["ns"] >= PLANTED_NS and lock["waker"]["pid"] == scene.holder
    assert "XactLockTableWait" in names(lock) and lock["function"] == "ProcSleep"
    return query["upstream"]["pid"]


def test_the_explanation_goes_on_in_each_upstream(scene):
    check_chain(scene, scene.trace)
    text = weft("explain", "--filter", FRONT, scene.trace).stdout
    steps = [
        "for GET /update to 127.0.0.1:",
        "served by python3 [",
        "for UPDATE to /",
        "served by postgres [",
        "for a lock",
    ]
    places = [text.index(step) for step in [*steps, f"released by postgres [{scene.holder}]"]]
    assert places == sorted(places)


@pytest.mark.parametrize("name", ["copy.ctf", "copy.dat"])
def test_a_converted_trace_explains_the_same(scene, name):
    weft("convert", "-o", name, scene.trace)
    check_chain(scene, name)


def test_babeltrace2_reads_the_requests(scene):
    assert 'request = "GET /shop/update"' in run("babeltrace2", scene.trace).stdout


def test_the_page_draws_it_on_each_process(scene):
    backend = check_chain(scene, scene.trace)
    case = page_data("--filter", FRONT, scene.trace)["cases"][0]
    bars = {label: tid for tid, _, _, label, _ in case["chain"]}
    assert bars["request:postgres UPDATE"] == backend
    lanes = {lane["tid"] for lane in case["timeline"]["lanes"] if lane["is_involved"]}
    assert {scene.worker, bars["request:http GET /update"], backend, scene.holder} <= lanes


def test_perfetto_gets_flows_between_them(scene):
    weft("convert", "-o", "weft.pftrace", scene.trace)
    slices = perfetto_oracle.read("weft.pftrace").slices
    ends = {flow: each.name for each in slices for flow in each.flows_in}
    flows = {(each.name, ends[flow]) for each in slices for flow in each.flows_out}
    assert {("GET /shop/update", "GET /update"), ("GET /update", "UPDATE")} <= flows
    assert {start for start, _ in flows} == {"GET /shop/update", "GET /update"}


def test_otlp_has_one_trace_with_the_causes(scene):
    weft("convert", "--to", "otlp", "-o", "spans.json", scene.trace)
    with open("spans.json") as file:
        resources = json.load(file)["resourceSpans"]
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    assert len(spans) == sum(kind["count"] for kind in explain(scene.trace)["kinds"])
    assert len({span["spanId"] for span in spans}) == len(spans)
    (front,) = (span for span in spans if span["name"] == "GET /shop/update")
    (middle,) = (span for span in spans if span.get("parentSpanId") == front["spanId"])
    (back,) = (
        span for span in spans if span.get("parentSpanId") == middle["spanId"] and span["name"] == "UPDATE"
    )
    assert front["traceId"] == back["traceId"] and len(front["traceId"]) == 32
    assert abs(int(front["startTimeUnixNano"]) / 1e9 - time.time()) < 3600

    def attributes(holder):
        return {each["key"]: next(iter(each["value"].values())) for each in holder["attributes"]}

    assert (attributes(front)["weft.cause"], attributes(front)["status"]) == ("upstream", "200")
    assert attributes(back)["weft.cause"] == back["events"][0]["name"] == "lock"
    assert f"released by postgres [{scene.holder}]" in attributes(back["events"][0])["weft.description"]
