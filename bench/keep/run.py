#!/usr/bin/python3
"""What --keep-slower-than writes and holds in memory, and whether it finds one slow request in millions. Needs root."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from explain.run import free_port
from measuring import options_parser, restart_with_tracefs

Words = list[str | Path]
QUIET = subprocess.DEVNULL


def resident_mb(pid: int) -> float:
    """Without the program's ring and the kernel's buffers, which are shared."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1000


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


class Bench:
    def __init__(self, build: Path, folder: Path, seconds: int, minutes: float, threshold: str) -> None:
        self.build, self.folder = build, folder
        self.seconds, self.minutes = seconds, minutes
        self.weft = build / "bin/weft"
        self.trace = folder / "weft.trace"
        self.keep = ["--keep-slower-than", threshold]

    def explanation(self) -> Any:
        command: Words = [self.weft, "explain", "--json", "--top", "100", self.trace]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.trace.rglob("*") if path.is_file())

    @contextlib.contextmanager
    def recording(self, options: Words, command: Words) -> Iterator["subprocess.Popen[str]"]:
        words: Words = [self.weft, "record", "-o", self.trace, *options, "--", *command]
        with subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=QUIET, text=True
        ) as recorder:
            try:
                yield recorder
            finally:
                recorder.terminate()

    @staticmethod
    def tell(recorder: "subprocess.Popen[str]", order: str) -> None:
        assert recorder.stdin and recorder.stdout
        print(order, file=recorder.stdin, flush=True)
        if recorder.stdout.readline() != "done\n":
            sys.exit("the service has ended")

    def redis_once(self, label: str, options: Words, prefix: Words) -> None:
        port = free_port()
        address = ["-h", "127.0.0.1", "-p", port]
        server: Words = [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            port,
            "--save",
            "",
            "--dir",
            self.folder,
        ]

        def ask(*words: str) -> str:
            return subprocess.run(
                ["redis-cli", *address, *words], capture_output=True, text=True, check=False
            ).stdout

        with self.recording(
            ["--explain", *self.keep, *options], [*prefix, *server, "--logfile", os.devnull]
        ) as recorder:
            while ask("ping") != "PONG\n":
                if recorder.poll() is not None:
                    sys.exit("redis-server did not start")
                time.sleep(0.05)
            load = ["redis-benchmark", *address, "-t", "get", "-c", "50", "-n", "2000000000"]
            with subprocess.Popen(load, stdout=QUIET) as clients:
                try:
                    time.sleep(self.seconds / 4)
                    early_mb = resident_mb(recorder.pid)
                    time.sleep(self.seconds * 3 / 4)
                    late_mb = resident_mb(recorder.pid)
                finally:
                    clients.terminate()
            count = int(ask("info", "stats").split("total_commands_processed:")[1].split()[0])
            ask("shutdown", "nosave")
            recorder.wait()
        result = self.explanation()
        print(
            f"redis GET, {label}: {self.size_bytes() * 60 / self.seconds / 1e6:.2f} MB a minute, target under 1; "
            f"{count / self.seconds:,.0f} requests a second, {sum(kind['count'] for kind in result['kinds']):,} spans, "
            f"{sum(kind['slow'] for kind in result['kinds'])} slow, {result['lost']} events lost; "
            f"the recorder has {early_mb:.0f} MB after a quarter of the time and {late_mb:.0f} MB at the end, target flat"
        )

    def redis(self) -> None:
        self.redis_once("requests on its sockets", [], [])
        self.redis_once("a probe", ["--no-requests", "--probe", "processCommand"], [])
        self.redis_once(
            "tracepoints", ["--no-requests"], ["env", f"LD_PRELOAD={self.build}/lib/libbench_keep_preload.so"]
        )

    def flood_once(self, label: str, options: Words, rest_ms: int) -> None:
        bursts, count = 100, 100_000_000
        with self.recording(options, [self.build / "bin/bench_keep"]) as recorder:
            start = time.monotonic()
            for _ in range(bursts):
                self.tell(recorder, f"flood {count // bursts}")
                self.tell(recorder, f"wait {rest_ms}")
            seconds = time.monotonic() - start
            self.tell(recorder, "wait 2000")
            recorder_seconds, size_mb = cpu_seconds(recorder.pid), resident_mb(recorder.pid)
            recorder.communicate()
        result = self.explanation()
        counted = (
            f", {result['kinds'][0]['count']:,} of {count:,} spans counted" if "omitted" in result else ""
        )
        print(
            f"empty spans, {label}: {2 * count / seconds / 1e6:.0f} M events a second, {result['lost']} lost{counted}; "
            f"the recorder takes {recorder_seconds * 1e9 / (2 * count - result['lost']):.0f} ns an event "
            f"and {size_mb:.0f} MB"
        )

    def flood(self) -> None:
        self.flood_once("counted, in bursts", [*self.keep], 130)
        self.flood_once("counted, flat out", [*self.keep], 0)
        self.flood_once("all written, flat out", ["--max-size", "256M"], 0)

    def rare(self) -> None:
        sizes_mb = []
        with self.recording(["--explain", *self.keep], [self.build / "bin/bench_keep"]) as recorder:
            self.tell(recorder, "busy")
            for tenth in range(10):
                self.tell(recorder, f"wait {int(self.minutes * 6000)}")
                sizes_mb.append(resident_mb(recorder.pid))
                if tenth == 6:
                    self.tell(recorder, "lock 600")
            served = int(recorder.communicate()[0].split()[0])
        result = self.explanation()
        kind = next(kind for kind in result["kinds"] if kind["name"] == "svc:request")
        part = next(span for span in result["spans"] if span["fields"].get("cause") == "lock")["parts"][0]
        holder = part["waker"]
        found = (part["cause"], part["function"], holder["comm"], holder["parts"][0]["function"])
        print(
            f"one slow request in {self.minutes:g} minutes: {kind['count']:,} of {served:,} requests counted, "
            f"{sum(each['slow'] for each in result['kinds'])} slow spans, {result['lost']} events lost, "
            f"{self.size_bytes() / 1e6:.1f} MB; the recorder has {min(sizes_mb):.0f} to {max(sizes_mb):.0f} MB\n"
            f"  {found[0]} in {found[1]}, released by {found[2]}, which was in {found[3]}"
        )
        if found != ("lock", "look_up_price", "refresher", "refresh_catalogue") or kind["count"] != served:
            sys.exit("that is not what was planted")


def main() -> None:
    parts = ["redis", "flood", "rare"]
    parser = options_parser(__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--seconds", type=int, default=60, help="of each load on redis")
    parser.add_argument("--minutes", type=float, default=10, help="of the run with one slow request")
    parser.add_argument("--threshold", default="50ms", help="under the slow request's 600ms")
    options = parser.parse_args()
    restart_with_tracefs()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build, Path(folder), options.seconds, options.minutes, options.threshold)
        for part in options.part or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
