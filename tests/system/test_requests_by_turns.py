"""Connections whose protocol weft does not read: timed by turns, or left alone where turns are not requests."""

import ssl
import time

import pytest
from explain_support import explain
from harness import require_tool, run, weft
from server_support import (
    Client,
    certificate,
    explaining,
    free_port,
    has_read_all,
    kind_of,
    nginx,
    part_with,
    threaded_server,
    time_in,
    web_application,
)
from tracepoint_support import started, wait_until

MS = 1_000_000


def test_a_protocol_of_its_own_is_timed_by_turns():
    with threaded_server("turns") as server, Client(server.port) as client, explaining(server.pid):
        for _ in range(30):
            client.ask(b"\1q", b"ok")
        time.sleep(0.3)
        client.ask(b"\1l", b"ok")
    result = explain("--top", 100)
    assert kind_of(result, "socket")["count"] == 31
    span = max(result["spans"], key=lambda span: span["begin_ns"])
    client.check_timing(span, 200 * MS)
    assert span["fields"].keys() == {"port", "peer"}
    assert part_with(span, "lock")["function"] == "lookup_cache"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_has_neither_its_handshake_nor_idle_time_as_a_request(version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, version
    with (
        web_application("tls", certificate()) as server,
        explaining(server.pid),
        Client(server.port) as client,
    ):
        client.socket = context.wrap_socket(client.socket)
        time.sleep(0.3)
        for path in ("/a", "/b", "/c", "/sleep"):
            client.get(path)
    result = explain()
    assert kind_of(result, "socket")["count"] == 4
    span = max(result["spans"], key=lambda span: span["begin_ns"])
    client.check_timing(span, 200 * MS)
    assert time_in(span, "sleep") > 190 * MS


def fetch_offering_http2(port, tls_version, protocol):
    """Returns the version of HTTP that nginx has chosen."""
    require_tool("curl")
    tls = f"ssl; ssl_protocols {tls_version}; ssl_certificate {certificate()}; ssl_certificate_key server.pem"
    with (
        nginx(f"listen 127.0.0.1:{port} {protocol} {tls if tls_version else ''}; return 200;") as master,
        explaining(master.pid),
    ):
        scheme, option = ("https", "--http2") if tls_version else ("http", "--http2-prior-knowledge")
        return run(
            "curl", "-sk", "--noproxy", "*", option, "-w", "%{http_version}", f"{scheme}://127.0.0.1:{port}/"
        ).stdout


@pytest.mark.parametrize("tls_version", ["TLSv1.2", "TLSv1.3"])
def test_a_client_that_is_refused_http2_has_its_turn(tls_version):
    assert fetch_offering_http2(free_port(), tls_version, "") == "1.1"
    assert kind_of(explain(), "socket")["count"] == 1


@pytest.mark.parametrize("tls_version", [None, "TLSv1.2", "TLSv1.3"])
def test_http2_shows_no_requests(tls_version):
    port = free_port()
    assert fetch_offering_http2(port, tls_version, "http2") == "2"
    result = explain()
    assert (result["kinds"], result["unpaired_traffic"]) == ([], [{"reason": "http2", "port": port}])
    assert f"HTTP/2 on port {port}" in weft("explain").stdout


STREAMER = r"""
import socket, sys, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
client, _ = listener.accept()
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while client.recv(100):
    for _ in range(int(sys.argv[1])):
        client.send(b"\1tick")
        time.sleep(0.02)
input()
"""


@pytest.mark.parametrize(("messages", "ticks"), [(1, 20), (20, 0)])
def test_a_stream_shows_no_requests(messages, ticks):
    with started("python3", "-c", STREAMER, ticks) as server:
        port = int(server.stdout.readline())
        with explaining(server.pid), Client(port) as client:
            for _ in range(messages):
                client.ask(b"\1news", b"tick", ticks)
                wait_until(lambda: has_read_all(client))
                time.sleep(0.02)
    result = explain()
    assert (result["kinds"], result["unpaired_traffic"]) == ([], [{"reason": "stream", "port": port}])


def test_io_uring_shows_no_requests():
    with threaded_server("uring") as server:
        if server.stdout.readline() != "ready\n":
            pytest.skip("the kernel refuses io_uring")
        with explaining(server.pid), Client(server.port) as client:
            for _ in range(3):
                client.get("/")
    result = explain()
    assert (result["kinds"], result["unpaired_traffic"]) == (
        [],
        [{"reason": "io_uring", "port": server.port}],
    )
