#!/usr/bin/python3
"""Stacks of 25 frames without frame pointers, beside perf's DWARF mode and glibc's backtrace(). Needs root."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import figures, measure, options_parser, restart_with_tracefs

Words = list[str | Path]
EVENT = "syscalls:sys_enter_getppid"
REPEATS = 9


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        self.weft = build / "bin/weft"
        self.workload = build / "bin/bench_stacks"
        self.trace = folder / "weft.trace"
        self.data = folder / "perf.data"

    def with_weft(self, *options: str) -> Words:
        return [self.weft, "record", "-o", self.trace, "--context", "callstack-user", *options, "--"]

    def with_perf(self, stack_bytes: int) -> Words:
        # As large a buffer as weft's, since an event that is dropped costs less than one that is kept.
        options = ["-q", "-N", "-B", "-m", "128M", "-e", EVENT, "--call-graph", f"dwarf,{stack_bytes}"]
        return ["perf", "record", "-o", self.data, *options, "--"]

    def each_ns(self, count: int, *runs: tuple[Words, str]) -> list[float]:
        """For each recorder and kind of work, the median of several runs. They take turns, to share the noise."""
        rounds = [
            [figures(*recorder, self.workload, kind, str(count)) for recorder, kind in runs]
            for _ in range(REPEATS)
        ]
        assert rounds[0][0]["frames"] == 25, rounds[0]
        return [
            statistics.median(run["total_ns"] for run in same) / count for same in zip(*rounds, strict=True)
        ]

    def summary(self) -> dict[str, int]:
        return figures(self.weft, "info", "--json", self.trace)

    def check_whole(self) -> None:
        command: Words = [self.weft, "report", "--format", "jsonl", "-n", "1", self.trace]
        event = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert event["context"]["callstack_user"][-1]["symbol"] == "_start", event

    def overhead(self) -> None:
        for size in (8192, 32768):
            count = (120 << 20) // (size + 512)  # What the buffer holds, so that neither loses any.
            ours_command = self.with_weft("-e", EVENT, "--stack-bytes", str(size), "--buffer", "128M")
            recorders: tuple[Words, ...] = ([], ours_command, self.with_perf(size))
            bare, ours, theirs = self.each_ns(count, *((recorder, "syscall") for recorder in recorders))
            ours, theirs = ours - bare, theirs - bare
            self.check_whole()
            print(
                f"overhead, {size // 1024} KiB: {ours:.0f} ns, {self.summary()['lost']} lost; "
                f"perf {theirs:.0f} ns; ratio {ours / theirs:.2f}, target at most 1"
            )

    def loss(self) -> None:
        count = 250_000
        figures(*self.with_weft("-e", EVENT), self.workload, "syscall", str(count), "50000")
        summary = self.summary()
        print(f"50,000 events a second: {summary['events']} kept, {summary['lost']} lost, target none")

    def naming(self) -> None:
        count = 100_000
        paced: Words = [self.workload, "syscall", str(count), "25000"]
        figures(*self.with_weft("-e", EVENT), *paced)
        figures(*self.with_perf(8192), *paced)
        size = (
            sum(path.stat().st_size for path in self.trace.rglob("*") if path.is_file())
            / self.summary()["events"]
        )
        print(
            f"size: {size:.0f} bytes an event; perf {self.data.stat().st_size / count:.0f}; target at most 300"
        )
        ours = measure([self.weft, "report", self.trace], 3).seconds
        theirs = measure(["perf", "script", "--no-inline", "-i", self.data], 1).seconds
        print(
            f"naming: {ours:.2f} s; perf script {theirs:.2f} s; {theirs / ours:.0f} times as fast, target 5"
        )

    def tracepoint(self) -> None:
        count = 200_000
        ours, theirs = self.each_ns(count, (self.with_weft(), "tracepoint"), ([], "backtrace"))
        self.check_whole()
        print(
            f"tracepoint with a stack: {ours:.0f} ns, {self.summary()['lost']} lost, target 20 times the floor; "
            f"backtrace() {theirs:.0f} ns; {theirs / ours:.1f} times as fast, target 5"
        )


def main() -> None:
    parts = ["overhead", "loss", "naming", "tracepoint"]
    parser = options_parser(__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    options = parser.parse_args()
    restart_with_tracefs()
    # In memory, where perf can keep up with its 8 KiB an event.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        bench = Bench(options.build, Path(folder))
        for part in options.part or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
