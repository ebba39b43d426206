"""Real servers on the loopback device, and clients that measure them."""

import contextlib
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder
from harness import SOURCE, program, require_tool, run
from service_support import children_of, recording
from tracepoint_support import started, wait_until


def require_requests():
    explain_recorder("bpf")
    if b"btf_trace_sock_recv_length" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("the kernel has no tracepoints on sockets, which came with Linux 6.3")


@contextlib.contextmanager
def explaining(*pids, options=()):
    """Attaches to servers that are already running."""
    require_requests()
    with recording("--explain", *(word for pid in pids for word in ("-p", pid)), *options) as recorder:
        yield recorder


def kind_of(result, name):
    (kind,) = (kind for kind in result["kinds"] if kind["name"] == f"request:{name}")
    return kind


def counts_of(result, name):
    return {entry["request"]: entry["count"] for entry in kind_of(result, name)["requests"]}


def slowest(request, *options):
    return explain("--filter", f'request == "{request}"', *options)["spans"][0]


def part_with(holder, cause):
    """The longest of the parts that have a cause."""
    found = [part for part in holder["parts"] if part["cause"] == cause]
    assert found, holder
    return found[0]


def time_in(holder, cause):
    return sum(part["ns"] for part in holder["parts"] if part["cause"] == cause)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def await_socket(address):
    def is_listening():
        with contextlib.suppress(OSError), Client(address):
            return True

    wait_until(is_listening)


class Client:
    """A connection to a port of 127.0.0.1, to an IPv6 address, or to a path."""

    def __init__(self, address):
        if isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(
                ("127.0.0.1", address) if isinstance(address, int) else address
            )
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, request):
        self.sent_ns = time.monotonic_ns()
        self.socket.sendall(request)
        self.has_sent_ns = time.monotonic_ns()

    def receive(self, ending, count=1):
        reply = b""
        while reply.count(ending) < count:
            more = self.socket.recv(1 << 20)
            assert more, reply[-1000:]
            reply += more
        self.received_ns = time.monotonic_ns()
        return reply

    def ask(self, request, ending, count=1):
        self.send(request)
        return self.receive(ending, count)

    def get(self, path, ending=b"\r\n\r\nok"):
        return self.ask(http_request(path), ending)

    def check_timing(self, span, planted_ns):
        """The span begins during the last send, and ends with the reply, or as the server's write returns."""
        assert self.sent_ns <= span["begin_ns"] <= self.has_sent_ns + planted_ns // 2
        assert planted_ns <= span["duration_ns"] <= self.received_ns - self.sent_ns + planted_ns // 2

    @property
    def peer(self):
        return "{}:{}".format(*self.socket.getsockname())


def http_request(path, method="GET", headers=""):
    return f"{method} {path} HTTP/1.1\r\nHost: here\r\n{headers}\r\n".encode()


def redis_command(*words):
    encoded = [str(word).encode() for word in words]
    return b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in encoded)


def has_read_all(client):
    """Whether the server has taken what a TCP client sent."""
    own, other = (
        f"0100007F:{address[1]:04X}" for address in (client.socket.getsockname(), client.socket.getpeername())
    )
    lines = Path("/proc/net/tcp").read_text().splitlines()
    queues = [line.split()[4] for line in lines if f"{own} {other}" in line or f"{other} {own}" in line]
    return set(queues) == {"00000000:00000000"}


@contextlib.contextmanager
def server_printing_port(*command):
    with started(*command) as server:
        server.port = int(server.stdout.readline())
        yield server


def threaded_server(mode):
    return server_printing_port(program("threaded_server"), mode)


def web_application(*arguments):
    return server_printing_port(
        sys.executable, SOURCE / "tests/programs/explain/web_application.py", *arguments
    )


@contextlib.contextmanager
def server_on_port(name, *options):
    """The port is the last of its arguments."""
    require_tool(name)
    port = free_port()
    with started(name, *options, port) as server:
        server.port = port
        await_socket(port)
        yield server


@contextlib.contextmanager
def redis():
    options = [
        "--bind",
        "127.0.0.1",
        "--save",
        "",
        "--enable-debug-command",
        "yes",
        "--unixsocket",
        "redis.socket",
    ]
    with server_on_port("redis-server", *options, "--port") as server, Client(server.port) as client:
        client.ask(b"PING\r\n", b"PONG")
        yield server


def memcached():
    return server_on_port("memcached", "-u", "nobody", "-l", "127.0.0.1", "-t", "2", "-p")


@contextlib.contextmanager
def nginx(server, workers=1):
    """`server` is the inside of its one server block. Gives the master's process."""
    path = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin") or "nginx"
    require_tool(path)
    folders = " ".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    Path("nginx.conf").write_text(
        f"""daemon off; user root; worker_processes {workers}; pid nginx.pid; events {{}}
        http {{ access_log off; {folders} server {{ {server} }} }}"""
    )
    with started(path, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr") as master:
        try:
            wait_until(lambda: len(children_of(master.pid)) == workers)
            yield master
        finally:
            master.terminate()
            master.wait()


def certificate():
    """A file with a key and a certificate for it."""
    require_tool("openssl")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    Path("server.pem").write_text(run("openssl", "req", "-x509", *key, "-subj", "/CN=here").stdout)
    return Path("server.pem").resolve()
