"""Requests that are found on the sockets of real servers, which were running before the recorder."""

import contextlib
import copy
import json
import os
import signal
import socket
import struct
import sys
import time
from pathlib import Path

import pytest
from explain_support import explain, names
from harness import WEFT, events, in_guest, info, run, weft
from server_support import (
    Client,
    counts_of,
    explaining,
    free_port,
    has_read_all,
    http_request,
    memcached,
    nginx,
    part_with,
    redis,
    redis_command,
    require_requests,
    slowest,
    threaded_server,
    time_in,
    web_application,
)
from service_support import children_of, postgresql
from tracepoint_support import needs_root, started, wait_until

MS = 1_000_000


def requests_and_statuses(kind):
    """In the order in which they were read."""
    statuses = {end["fields"]["key"]: end["fields"]["status"] for end in events("-e", f"request:{kind}_end")}
    begun = sorted(
        (begin["fields"] for begin in events("-e", f"request:{kind}_begin")), key=lambda each: each["key"]
    )
    return [(fields["request"], statuses[fields["key"]]) for fields in begun]


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(") T " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_threaded_server_waits_for_a_lock():
    with threaded_server("http") as server, Client(server.port) as old, explaining(server.pid):
        with Client(server.port) as new:
            for number in range(50):
                (old, new)[number % 2].get(f"/items/{number}")
        old.get("/lock")
        peer = old.peer
    result = explain()
    assert counts_of(result, "http") == {"GET /lock": 1, "GET /items/{id}": 50}
    span = slowest("GET /lock")
    assert span["name"] == "request:http"
    assert span["fields"] == {"request": "GET /lock", "status": 200, "port": server.port, "peer": peer}
    old.check_timing(span, 200 * MS)
    lock = part_with(span, "lock")
    assert (lock["function"], lock["waker"]["comm"]) == ("lookup_cache", "refresher")
    assert part_with(lock["waker"], "sleep")["function"] == "refresh_cache"
    text = weft("explain").stdout
    assert "GET /items/{id}" in text and "released by refresher [" in text


def test_redis_clients_are_queued_behind_a_slow_command():
    with redis() as server, Client(server.port) as culprit, Client(server.port) as victim:
        # It takes long enough that the other client is not late, even if this test is kept waiting.
        culprit.ask(redis_command("DEBUG", "POPULATE", 400_000, "a" * 60), b"\r\n")
        with explaining(server.pid):
            victim.ask(redis_command("GET", "k"), b"\r\n")
            culprit.send(redis_command("KEYS", "*aaaab*"))
            wait_until(lambda: has_read_all(culprit))
            victim.ask(redis_command("STRLEN", "k"), b"\r\n")
            culprit.receive(b"\r\n")
        peer = culprit.peer
    keys, span = slowest("KEYS"), slowest("STRLEN")
    assert "keysCommand" in names(part_with(keys, "cpu"))
    queued = part_with(span, "queued")
    assert queued["ns"] > span["duration_ns"] / 2
    assert {"request": "KEYS", "peer": peer, "pid": server.pid}.items() <= queued["behind"].items()
    assert queued["function"] == "keysCommand"
    text = weft("explain", "--filter", 'request == "STRLEN"').stdout
    assert "behind KEYS from another client" in text and "keysCommand" in text


@pytest.mark.parametrize(
    ("count", "options"),
    [(1500, ["-c", 20]), (1500, ["-c", 3, "-P", 50]), (150, ["-s", "redis.socket", "-c", 5, "-d", 20_000])],
)
def test_redis_requests_are_counted_exactly(count, options):
    # The buffer holds all of it, however slow the recorder.
    with redis() as server, explaining(server.pid, options=["--buffer", "128M"]):
        address = ["-h", "127.0.0.1", "-p", server.port]
        run("redis-benchmark", *address, "-t", "ping_inline,set,get,lrange_100", "-n", count, *options)
        statistics = run("redis-cli", *address, "info", "commandstats").stdout
    served = {
        line.split(":")[0].removeprefix("cmdstat_").split("|")[0].upper(): int(
            line.split("=")[1].split(",")[0]
        )
        for line in statistics.splitlines()
        if line.startswith("cmdstat_")
    }
    result = explain()
    assert result["lost"] == result["unpaired"] == 0
    # One PING came before the recording.
    assert counts_of(result, "redis") == served | {"INFO": 1, "PING": served["PING"] - 1}
    assert served["GET"] >= count


def test_redis_statuses_and_subscribers():
    with redis() as server, explaining(server.pid), Client(server.port) as client:
        client.ask(redis_command("HELLO", 3), b"modules")
        client.ask(redis_command("set", "k", "v") + redis_command("LPUSH", "k", 1), b"\r\n", 2)
        with Client(server.port) as subscriber:
            subscriber.ask(redis_command("SUBSCRIBE", "news"), b":1\r\n")
            client.ask(redis_command("PUBLISH", "news", "x"), b"\r\n")
            subscriber.receive(b"x\r\n")
    assert requests_and_statuses("redis") == [
        ("HELLO", "OK"),
        ("SET", "OK"),
        ("LPUSH", "WRONGTYPE"),
        ("PUBLISH", "OK"),
    ]
    assert explain()["unpaired_traffic"] == [{"reason": "stream", "port": server.port}]

    def chosen(condition):
        result = explain("--filter", condition)
        names = sorted(span["fields"]["request"] for span in result["spans"])
        assert counts_of(result, "redis") == dict.fromkeys(names, 1)
        return names

    assert chosen('status != "OK"') == ["LPUSH"]
    assert chosen('status == "WRONGTYPE" || request == "SET"') == ["LPUSH", "SET"]
    assert chosen('request ~ "*SH" && status == "OK"') == ["PUBLISH"]


def test_memcached_with_both_protocols_and_a_stop():
    def binary(opcode, key):
        return struct.pack(">BBHBBHI12x", 0x80, opcode, len(key), 0, 0, 0, len(key)) + key

    with memcached() as server, Client(server.port) as text, explaining(server.pid):
        text.ask(b"set k 0 0 10\r\nEND\r\nEND\r\n\r\n", b"STORED\r\n")
        text.ask(b"set quiet 0 0 1 noreply\r\n1\r\nget k\r\nget none\r\nincr quiet 1\r\n", b"\r\n2\r\n")
        text.ask(b"mg none v q\r\nmg k v q\r\nmn\r\n", b"MN\r\n")
        with Client(server.port) as client:
            client.ask(binary(0x09, b"k") + binary(0x00, b"none"), b"Not found")
        with stopped(server.pid):
            text.send(b"delete k\r\n")
            time.sleep(0.2)
        text.receive(b"DELETED\r\n")
    assert requests_and_statuses("memcached") == [
        *(("set", "STORED"), ("get", "HIT"), ("get", "MISS"), ("incr", "OK"), ("mn", "MN")),
        *(("get", "MISS"), ("delete", "DELETED")),
    ]
    span = slowest("delete")
    text.check_timing(span, 200 * MS)
    stop = part_with(part_with(span, "queued")["behind"], "stopped")
    assert stop["ns"] >= 200 * MS and stop["waker"]["pid"] == os.getpid()


@pytest.mark.parametrize("family", ["ipv4", "ipv6", "unix"])
def test_nginx_with_every_framing(family):
    port = free_port()
    address, listen = {
        "ipv4": (port, f"127.0.0.1:{port}"),
        "ipv6": (("::1", port), f"[::1]:{port}"),
        "unix": ("nginx.socket", "unix:nginx.socket"),
    }[family]
    if family == "ipv6" and "0" * 31 + "1" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("the loopback device has no IPv6 address")
    Path("large").write_bytes(b"HTTP/1.1 500 no\r\n\r\n" * 200_000 + b"the end")
    configuration = f"""listen {listen}; root .; location /large {{ sendfile on; }}
        location /copied {{ alias large; }} location / {{ return 201 ok; }}"""
    with nginx(configuration) as master, explaining(master.pid):
        (worker,) = children_of(master.pid)
        with stopped(worker):
            client = Client(address)
            client.send(http_request("/unaccepted"))
            time.sleep(0.2)
        with client:
            client.receive(b"\r\n\r\nok")
            queued_client = copy.copy(client)
            client.get("/large", b"the end")
            client.get("/copied", b"the end")
            pipeline = http_request("/large", "HEAD") + http_request("/a?b=c") + http_request("/large/none")
            client.ask(pipeline, b"</html>\r\n")
            upload = http_request("/upload", "POST", "Transfer-Encoding: chunked\r\n")
            client.ask(upload + b"10\r\nGET /no HTTP/1.1\r\n0\r\n\r\n", b"\r\n\r\nok")
            for byte in http_request("/split"):
                client.socket.sendall(bytes([byte]))
                time.sleep(0.002)
            client.receive(b"\r\n\r\nok")
    assert requests_and_statuses("http") == [
        *(("GET /unaccepted", 201), ("GET /large", 200), ("GET /copied", 200), ("HEAD /large", 200)),
        *(("GET /a", 201), ("GET /large/none", 404), ("POST /upload", 201), ("GET /split", 201)),
    ]
    span = slowest("GET /unaccepted")
    queued_client.check_timing(span, 200 * MS)
    assert time_in(span, "queued") >= 200 * MS
    assert span["fields"]["peer"].startswith(
        {"ipv4": "127.0.0.1:", "ipv6": "[::1]:", "unix": "nginx.socket"}[family]
    )
    assert slowest("GET /split")["duration_ns"] > 50 * MS


def test_replies_that_end_late_or_never():
    with web_application("threads") as server, explaining(server.pid):
        with Client(server.port) as client:
            client.get("/chunks", b"\r\n0\r\n\r\n")
            client.get("/until-close")
        with Client(server.port) as client:
            client.send(http_request("/hang-up"))
            assert client.socket.recv(1) == b""
    assert requests_and_statuses("http") == [
        ("GET /chunks", 200),
        ("GET /until-close", 200),
        ("GET /hang-up", 0),
    ]
    for request in ("GET /chunks", "GET /until-close"):
        assert time_in(slowest(request), "sleep") > 90 * MS
    assert slowest("GET /hang-up")["fields"]["closed"] is True


@needs_root
def test_postgresql_with_both_protocols():
    with postgresql() as (server, psql), explaining(server):
        run(*psql, "-c", "/* a comment */ select pg_sleep(0.2)", "-c", "select 1 / 0", status=None)
        Path("script").write_text("select a from t where a = :client_id;\nupdate t set a = 1 where false;\n")
        for mode in ("extended", "prepared"):
            run(
                psql[0].with_name("pgbench"),
                *psql[2:],
                "-n",
                "-M",
                mode,
                "-f",
                "script",
                "-t",
                20,
                "-c",
                2,
                "postgres",
            )
    assert requests_and_statuses("postgres")[:2] == [("SELECT", "OK"), ("SELECT", "22012")]
    result = explain()
    assert counts_of(result, "postgres") == {"SELECT": 82, "UPDATE": 80, "PREPARE": 4}
    assert [kind["name"] for kind in result["kinds"]] == ["request:postgres"]
    assert "pg_sleep" in names(part_with(slowest("SELECT"), "poll"))


def test_an_event_loop_tells_its_requests_apart():
    with web_application("asyncio") as server, web_application("threads") as backend:
        clients = timer, caller, computer, victim = [Client(server.port) for _ in range(4)]
        with explaining(server.pid, backend.pid):
            for client, path in ((timer, "/timer"), (caller, f"/call/{backend.port}")):
                client.send(http_request(path))
                wait_until(lambda client=client: has_read_all(client))
            caller.receive(b"\r\n\r\nok")
            timer.receive(b"\r\n\r\nok")
            computer.send(http_request("/compute"))
            wait_until(lambda: has_read_all(computer))
            time.sleep(0.02)
            victim.get("/quick")
            computer.receive(b"\r\n\r\nok")
        for client in clients:
            client.socket.close()
    waiting = slowest("GET /timer")
    assert (
        time_in(waiting, "sleep") + time_in(waiting, "poll") > 200 * MS and time_in(waiting, "upstream") == 0
    )
    call = part_with(slowest(f"GET /call/{backend.port}"), "upstream")
    assert (call["peer"], call["upstream"]["request"]) == (f"127.0.0.1:{backend.port}", "GET /sleep")
    assert call["upstream"]["pid"] == backend.pid and time_in(call["upstream"], "sleep") > 190 * MS
    assert time_in(slowest("GET /compute"), "cpu") > 100 * MS
    assert part_with(slowest("GET /quick"), "queued")["behind"]["request"] == "GET /compute"


def test_calls_that_share_a_connection_each_lead_to_their_own_request():
    with web_application("asyncio") as server, redis() as store:
        with Client(server.port) as first, Client(server.port) as second:
            first.get(f"/shared/{store.port}/0")
            with explaining(server.pid, store.pid):
                for client, seconds in ((first, 0.3), (second, 0.1)):
                    client.send(http_request(f"/shared/{store.port}/{seconds}"))
                    wait_until(lambda client=client: has_read_all(client))
                    time.sleep(0.05)
                first.receive(b"\r\n\r\nok")
                second.receive(b"\r\n\r\nok")
    early, late = (
        part_with(slowest(f"GET /shared/{store.port}/{seconds}"), "upstream")["upstream"]
        for seconds in (0.3, 0.1)
    )
    assert time_in(early, "sleep") > 290 * MS > time_in(late, "sleep") > 90 * MS


@needs_root
def test_no_secret_reaches_the_trace():
    secret = "hunter2SECRET"
    port = free_port()
    with (
        nginx(f"listen 127.0.0.1:{port}; return 200 ok;") as web,
        redis() as store,
        memcached() as cache,
        postgresql() as (database, psql),
        explaining(web.pid, store.pid, cache.pid, database),
    ):
        with Client(port) as client:
            headers = f"Authorization: {secret}\r\nCookie: a={secret}\r\nContent-Length: {len(secret)}\r\n"
            for target in (f"/a?t={secret}", f"/a;s={secret}", f"/a#{secret}", f"http://here/a?{secret}"):
                client.ask(http_request(target, "POST", headers) + secret.encode(), b"\r\n\r\nok")
        with Client(store.port) as client:
            for words in (
                ["SET", secret, secret],
                ["GET", secret],
                ["AUTH", secret],
                [secret],
                ["EVAL", secret, 0],
            ):
                client.ask(redis_command(*words), b"\r\n")
        with Client(cache.port) as client:
            client.ask(f"set {secret} 0 0 13\r\n{secret}\r\nget {secret}\r\n".encode(), b"END\r\n")
        run(
            *psql,
            "-c",
            f"select '{secret}'",
            "-c",
            secret,
            "-c",
            f"/* {secret} */ table {secret}",
            status=None,
        )
    result = explain()
    assert {kind["name"]: kind["count"] for kind in result["kinds"]} == {
        "request:http": 4,
        "request:redis": 5,
        "request:memcached": 2,
        "request:postgres": 3,
    }
    assert counts_of(result, "http") == {"POST /a": 4}
    for path in Path("weft.trace").rglob("*"):
        assert not path.is_file() or b"hunter2" not in path.read_bytes().lower(), path


def test_a_request_that_is_never_answered_is_unfinished():
    with (
        redis() as server,
        Client(server.port) as client,
        Client("redis.socket") as gone,
        explaining(server.pid),
    ):
        client.send(redis_command("BLPOP", "never", 0))
        # Nothing reports that the server closes a Unix socket.
        gone.send(redis_command("BRPOP", "never", 0))
        gone.socket.shutdown(socket.SHUT_WR)
        assert gone.socket.recv(1) == b""
        time.sleep(0.2)
    (span,) = explain()["spans"]
    assert (span["fields"]["request"], span["unfinished"]) == ("BLPOP", True)
    assert span["duration_ns"] > 100 * MS


def test_keeping_only_the_slow_requests():
    options = ["--keep-slower-than", "150ms"]
    with threaded_server("http") as web, threaded_server("turns") as other:
        with explaining(web.pid, other.pid, options=options), Client(web.port) as client:
            for number in range(3000):
                client.get(f"/items/{number}")
            client.get("/lock")
            with Client(other.port) as turns:
                turns.ask(b"\1l", b"ok")
                # Its end is known only once the connection has been silent for a while.
                time.sleep(1)
    result = explain()
    assert counts_of(result, "http") == {"GET /lock": 1, "GET /items/{id}": 3000}
    assert len(events("-e", "request:http_begin")) < 2000
    locked = {span["name"] for span in result["spans"] if time_in(span, "lock") > 100 * MS}
    assert locked == {"request:http", "request:socket"}


def test_a_slow_request_triggers_a_snapshot():
    options = ["--overwrite", "--snapshot-on", "request:http>150ms"]
    with (
        threaded_server("http") as server,
        explaining(server.pid, options=options),
        Client(server.port) as client,
    ):
        client.get("/lock")
        wait_until(Path("weft.trace.snapshot-1").exists)
    assert part_with(slowest("GET /lock", "weft.trace.snapshot-1"), "lock")["function"] == "lookup_cache"


def test_requests_are_not_mispaired_after_a_loss():
    with redis() as server, Client(server.port) as client:
        with explaining(server.pid, options=["--buffer", "64K"]) as recorder:
            with stopped(recorder.pid):
                for _ in range(3000):
                    client.ask(redis_command("GET", "k"), b"\r\n")
            wait_until(lambda: info("weft.trace")["lost"] > 0)
            time.sleep(0.3)
            client.ask(redis_command("DEBUG", "SLEEP", 0.2), b"\r\n")
    result = explain("--top", 1)
    assert result["lost"] > 0 and counts_of(result, "redis")["GET"] < 3000
    assert result["spans"][0]["fields"]["request"] == "DEBUG"
    client.check_timing(result["spans"][0], 200 * MS)


def test_a_large_body_does_not_crowd_out_other_events():
    port = free_port()
    Path("large").write_bytes(bytes(30 << 20) + b"the end")
    with (
        nginx(f"listen 127.0.0.1:{port}; root .; output_buffers 1 4k;") as master,
        explaining(master.pid, options=["--buffer", "8M"]) as recorder,
        Client(port) as client,
        stopped(recorder.pid),
    ):
        client.get("/large", b"the end")
    assert info("weft.trace")["lost"] == 0
    assert requests_and_statuses("http") == [("GET /large", 200)]


def test_a_server_that_weft_launches():
    require_requests()
    with started(WEFT, "record", "--explain", "--", WEFT.with_name("threaded_server"), "http") as recorder:
        with Client(int(recorder.stdout.readline())) as client:
            client.get("/lock")
        recorder.terminate()
        recorder.wait()
    assert [kind["name"] for kind in explain()["kinds"]] == ["request:http"]


def test_no_requests():
    with threaded_server("http") as server, explaining(server.pid, options=["--no-requests"]):
        with Client(server.port) as client:
            client.get("/lock")
    assert not any(event["event"].startswith("request:") for event in events())
    assert json.loads(weft("explain", "--json").stdout)["threads"]
    assert "goes with --explain" in weft("record", "--no-requests", "--", "true", status=125).stderr


@pytest.mark.guest
def test_on_linux_6_12():
    """It has the tracepoints on sockets, but none at the end of a wait, and an older verifier."""
    said = in_guest(
        """
        busybox ip link set lo up
        coproc exec threaded_server http
        read -r port <&"${COPROC[0]}"
        export WEFT_SESSIONS=/dev/shm
        weft start web --explain --sample 20 -p "$COPROC_PID" -o /dev/shm/weft.trace
        exec 5<>"/dev/tcp/127.0.0.1/$port"
        for path in items/1 items/2 lock; do
            # The shell's own printf would write each line apart.
            env printf 'GET /%s HTTP/1.1\\r\\n\\r\\n' "$path" >&5
            read -r -d k <&5
        done
        weft stop web
        cp -r /dev/shm/weft.trace .
        echo tainted $(</proc/sys/kernel/tainted)""",
        kernel="debian-6.12",
    )
    assert "tainted 0" in said
    assert counts_of(explain(), "http") == {"GET /lock": 1, "GET /items/{id}": 2}
    lock = part_with(slowest("GET /lock"), "lock")
    assert (lock["function"], lock["waker"]["comm"]) == ("lookup_cache", "refresher")


def test_multipath_tcp():
    require_requests()
    try:
        socket.socket(proto=socket.IPPROTO_MPTCP).close()
    except OSError:
        pytest.skip("this kernel has no MPTCP")
    script = """if True:
        import os, socket
        listener, client = (socket.socket(proto=socket.IPPROTO_MPTCP) for _ in range(2))
        listener.bind(("127.0.0.1", 0)), listener.listen()
        if os.fork() == 0:
            client.connect(listener.getsockname())
            for _ in range(5):
                client.sendall(b"GET /a HTTP/1.1\\r\\n\\r\\n"), client.recv(999)
            os._exit(0)
        server = listener.accept()[0]
        for _ in range(5):
            server.recv(999), server.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n")
        os.wait()
    """
    weft("record", "--explain", "--", sys.executable, "-c", script)
    assert requests_and_statuses("http") == [("GET /a", 200)] * 5
