#!/usr/bin/python3
"""What finding requests on sockets costs redis and nginx, and whether their count and time are right. Needs root."""

import contextlib
import json
import re
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from explain.run import Bench, Words, free_port, median_ratio, run_parts, start, take_turns, wait_until
from syscall.run import output

# wrk does not count the replies that are due as its time runs out, so this has it fall silent before that.
FINITE_WRK = "left = 20000; function delay() left = left - 1; return left >= 0 and 0 or 1000000 end"


class RequestsBench(Bench):
    def explanation(self) -> Any:
        return json.loads(output(self.weft, "explain", "--json", self.trace))

    def count_of(self, request: str) -> int:
        (kind,) = self.explanation()["kinds"]
        return sum(entry["count"] for entry in kind["requests"] if entry["request"] == request)

    def compare(self, label: str, rate: Callable[..., float], target: float) -> None:
        untraced, ours = take_turns(2 * self.rounds + 1, rate, partial(rate, self.recorder()))
        print(
            f"{label}: {statistics.median(ours):,.0f} a second, {self.summary()['lost']} lost; untraced "
            f"{statistics.median(untraced):,.0f}; ratio {median_ratio(ours, untraced):.2f}, target at least {target}"
        )

    def redis(self) -> None:
        with self.redis_server() as server:
            for clients in (1, 50):
                self.compare(
                    f"redis GET, {clients} clients", partial(self.gets_a_second, server, clients), 0.9
                )
                print(f"  {self.count_of('GET'):,} requests found, of {self.get_count(clients):,}")

    @contextlib.contextmanager
    def nginx_server(self) -> Iterator[tuple[int, str]]:
        """Gives its pid, and the address of a page of 612 bytes, as long as its own first page."""
        port = free_port()
        (self.folder / "index.html").write_text("x" * 612)
        folders = " ".join(
            f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.folder / "nginx.conf").write_text(
            f"""daemon off; user root; pid nginx.pid; events {{}}
            http {{ access_log off; sendfile on; tcp_nopush on; {folders}
                    server {{ listen 127.0.0.1:{port}; root .; }} }}"""
        )
        with start("/usr/sbin/nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr") as server:
            try:
                wait_until((self.folder / "nginx.pid").exists, server)
                yield server.pid, f"http://127.0.0.1:{port}/index.html"
            finally:
                server.terminate()

    def wrk(self, server: tuple[int, str], recorder: Words | None, *options: str | Path) -> str:
        with self.attached(server[0], recorder) if recorder else contextlib.nullcontext():
            return output("wrk", "-t1", "-c50", "-d2s", *options, server[1])

    def nginx(self) -> None:
        with self.nginx_server() as server:

            def rate(recorder: Words | None = None) -> float:
                return float(re.findall(r"Requests/sec:\s*(\S+)", self.wrk(server, recorder))[0])

            self.compare("nginx under wrk, 50 connections", rate, 0.93)
            script = self.folder / "finite.lua"
            script.write_text(FINITE_WRK)
            (sent,) = re.findall(r"(\d+) requests in", self.wrk(server, self.recorder(), "-s", script))
            print(f"  {self.count_of('GET /index.html'):,} requests found, of {int(sent):,}")

    def timing(self) -> None:
        with self.redis_server() as (pid, address):

            def ratio(sleep_ms: int) -> float:
                with socket.create_connection((address[1], int(address[3]))) as client:
                    with self.attached(pid, self.recorder()):
                        begin_ns = time.monotonic_ns()
                        client.sendall(f"DEBUG SLEEP {sleep_ms / 1000}\r\n".encode())
                        client.recv(100)
                        client_ns = time.monotonic_ns() - begin_ns
                return float(self.explanation()["spans"][0]["duration_ns"]) / client_ns

            for sleep_ms in (10, 100):
                found = statistics.median(ratio(sleep_ms) for _ in range(self.rounds))
                print(
                    f"a request of {sleep_ms} ms, to what its client measured: {found:.3f}, target within 5%"
                )


if __name__ == "__main__":
    run_parts(RequestsBench, __doc__, ["redis", "nginx", "timing"])
