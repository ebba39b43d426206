#!/usr/bin/python3
"""What `record --explain` costs a program, and how fast `explain` reads. Needs root.

A context switch takes system calls, whose cost has a target of its own. So its cost is what --explain adds to a
recording of those alone.
"""

import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import figures, measure, options_parser, restart_with_tracefs
from syscall.run import SELECTION, bare_tracefs, output

Words = list[str | Path]


def medians(rounds: int, *runs: Callable[[], float]) -> list[float]:
    """The runs take turns, to share the noise."""
    results = [[run() for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


class Bench:
    def __init__(self, build: Path, folder: Path, rounds: int) -> None:
        self.programs = build / "bin"
        self.weft = self.programs / "weft"
        self.folder = folder
        self.trace = folder / "weft.trace"
        self.rounds = rounds

    def recorder(self, *options: str) -> Words:
        return [self.weft, "record", "-o", self.trace, *options, "--"]

    def summary(self) -> dict[str, int]:
        return figures(self.weft, "info", "--json", self.trace)

    def calls(self) -> None:
        workload = [str(self.programs / "bench_syscall"), "500000"]
        untraced, bare, ours = medians(
            self.rounds,
            lambda: float(output(*workload)),
            lambda: bare_tracefs(workload),
            lambda: float(output(*self.recorder("--explain"), *workload)),
        )
        ours, bare = ours - untraced, bare - untraced
        print(
            f"a system call: +{ours:.0f} ns, {self.summary()['lost']} lost; bare tracefs +{bare:.0f} ns; "
            f"ratio {ours / bare:.2f}, target at most 1.2"
        )

    def switches(self) -> None:
        def switch_ns(recorder: Words, rounds: int = 30_000) -> float:
            return float(output(*recorder, self.programs / "bench_explain", str(rounds))) / 2

        # perf gets no more switches than its buffer holds, since an event that is dropped costs less.
        perf: Words = ["perf", "record", "-q", "-N", "-B", "-m", "128M", "-o", self.folder / "perf.data"]
        perf += ["-e", "sched:sched_switch", "--call-graph", "dwarf", "--"]
        untraced, theirs, calls, fixed, ours = medians(
            self.rounds,
            lambda: switch_ns([]),
            lambda: switch_ns(perf, 7000),
            lambda: switch_ns(self.recorder(*SELECTION)),
            lambda: switch_ns(self.recorder("--explain", "--stack-bytes", "16K"), 7000),
            lambda: switch_ns(self.recorder("--explain")),
        )
        theirs -= untraced
        print(
            f"a context switch: +{ours - calls:.0f} ns, {self.summary()['lost']} lost; a DWARF sample of perf's "
            f"+{theirs:.0f} ns; ratio {(ours - calls) / theirs:.2f}, target at most 1\n"
            f"  with its two system calls +{ours - untraced:.0f} ns; with long stacks +{fixed - calls:.0f} ns"
        )

    @contextlib.contextmanager
    def redis_server(self, recorder: Words) -> Iterator[list[str]]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        command: Words = [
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
        address = ["-h", "127.0.0.1", "-p", port]
        with subprocess.Popen(
            [*recorder, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server:
            try:
                while (
                    subprocess.run(
                        ["redis-cli", *address, "ping"], capture_output=True, check=False
                    ).returncode
                    != 0
                ):
                    if server.poll() is not None:
                        sys.exit("redis-server did not start")
                    time.sleep(0.02)
                yield address
            finally:
                server.terminate()

    def redis(self) -> None:
        def rate(recorder: Words, clients: int) -> float:
            with self.redis_server(recorder) as address:
                load = [
                    "-t",
                    "get",
                    "-n",
                    str(60_000 if clients > 1 else 15_000),
                    "-c",
                    str(clients),
                    "--csv",
                ]
                return float(
                    output("redis-benchmark", *address, *load).splitlines()[-1].split(",")[1].strip('"')
                )

        for clients in (50, 1):
            untraced, ours = medians(
                self.rounds, partial(rate, [], clients), partial(rate, self.recorder("--explain"), clients)
            )
            print(
                f"redis GET, {clients} clients: {ours:,.0f} a second, {self.summary()['lost']} events lost; "
                f"untraced {untraced:,.0f}; {1 - ours / untraced:.0%} fewer"
            )

    def reading(self) -> None:
        for rounds in (50_000, 400_000):
            output(*self.recorder("--explain"), self.programs / "bench_explain", str(rounds), "4")
            count = self.summary()["events"]
            cost = measure([self.weft, "explain", self.trace], 3)
            print(
                f"explaining {count / 1e6:.1f} M events: {count / cost.seconds / 1e6:.1f} M a second, target 5; "
                f"{cost.resident_mb:.0f} MB resident, target flat"
            )


def main() -> None:
    parts = ["calls", "switches", "redis", "reading"]
    parser = options_parser(__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    restart_with_tracefs()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build, Path(folder), options.rounds)
        for part in options.part or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
