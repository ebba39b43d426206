#!/usr/bin/python3
"""Times weft's tracepoints beside LTTng-UST and a bare loop. Run `scripts/build bench` first."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import draining
import footprint
from lttng_session import lttng_daemon
from measuring import SOURCE, options_parser, spread

EVENTS = 5_000_000
REPEATS = 7
# The most that an event may cost, in floors, at the median of 21 runs.
TARGETS = {("integers", 1): 1.15, ("strings", 1): 1.5, ("integers", 2): 1.5}


class Bench:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.weft = programs / "weft"
        self.program = programs / "bench_tracepoint"
        self.floor = programs / "bench_tracepoint_floor"
        self.lttng = programs / "bench_tracepoint_lttng"
        self.user_events_program = programs / "bench_user_events"
        self.folder = folder

    def output(self, *command: str | Path) -> str:
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True).stdout

    def plain(self, program: Path, workload: str) -> float:
        return float(self.output(program, *workload.split()))

    def recorded(self, workload: str, events: int | None, options: str = "") -> float:
        """Refuses a run that lost anything."""
        self.output("rm", "-rf", "weft.trace")
        cost = float(
            self.output(self.weft, "record", *options.split(), "--", self.program, *workload.split())
        )
        self.check_trace(events)
        return cost

    def check_trace(self, events: int | None) -> None:
        summary = json.loads(self.output(self.weft, "info", "--json"))
        if summary["lost"] != 0 or events not in (None, summary["events"] + summary.get("overwritten", 0)):
            raise RuntimeError(f"{summary['events']} events of {events}, and {summary['lost']} lost")

    def events(self) -> None:
        for (kind, threads), target in TARGETS.items():
            workload = f"{kind} {EVENTS} {threads}"
            pairs = [
                (self.recorded(workload, EVENTS * threads), self.plain(self.floor, workload))
                for _ in range(21)
            ]
            ratios = sorted(weft / floor for weft, floor in pairs)
            costs, floors = zip(*pairs, strict=True)
            print(
                f"{kind}, {threads} thread(s): {spread(costs, 1)} ns an event; floor {spread(floors, 1)} ns; "
                f"ratio {spread(ratios)} (at most {target}), {ratios[-3]:.2f} without the worst two"
            )

    def peer(self) -> None:
        with lttng_daemon() as daemon:
            daemon.lttng("create bench --output trace")
            daemon.lttng("enable-channel --userspace --subbuf-size 4M --num-subbuf 16 events")
            daemon.lttng("enable-event --userspace --channel events bench:*")
            daemon.lttng("start")
            for kind, threads in TARGETS:
                costs = [
                    float(daemon.run_program(self.lttng, kind, str(EVENTS), str(threads))) for _ in range(3)
                ]
                print(f"{kind}, {threads} thread(s): LTTng-UST {spread(costs, 0)} ns an event")
            daemon.lttng("destroy")

    def gated(self, options: str, events: int, threads: int) -> list[str | Path]:
        self.output("rm", "-rf", "weft.trace")
        return [
            self.weft,
            "record",
            *options.split(),
            "--",
            self.program,
            "gated",
            str(events // threads),
            str(threads),
        ]

    def recorder(self) -> None:
        events = 4 * EVENTS

        def cpu_ns(options: str) -> float:
            with draining.recording(self.gated(options, events, 1), self.folder) as recording:
                used_ns = recording.live_cpu_ns()
            self.check_trace(events + 1)
            return used_ns / events

        print(
            f"recorder's CPU, --overwrite: {spread([cpu_ns('--overwrite') for _ in range(REPEATS)])} ns an event (at most 5)"
        )
        pairs = []
        for _ in range(REPEATS):
            streaming_ns = cpu_ns("")
            size = sum(path.stat().st_size for path in self.folder.glob("weft.trace/user_*"))
            self.output("rm", "-rf", "weft.trace")
            pairs.append((streaming_ns, draining.bare_write_ns(self.folder / "bare", size) / events))
        streaming, bare = zip(*pairs, strict=True)
        print(
            f"recorder's CPU, streaming: {spread(streaming)} ns an event; a bare write {spread(bare)}; "
            f"{spread([own - write for own, write in pairs])} more (at most 3)"
        )

    def replay(self) -> None:
        cores = len(os.sched_getaffinity(0))
        events = 2 * EVENTS
        for options in ("", "--overwrite"):
            for threads in (2, 8):
                for cpus in (count for count in (1, 2, 4, 8, 16, 32, 64) if count <= cores):
                    rates = []
                    for _ in range(5):
                        with draining.recording(
                            self.gated(options, events, threads), self.folder, cpus
                        ) as recording:
                            rates.append(events / recording.replay_seconds() / 1e6)
                        self.check_trace(events + 1)
                    print(
                        f"replay, {options or 'streaming'}, {threads} writers, {cpus} CPU(s): {spread(rates, 0)} M events/s"
                    )

    def disabled(self) -> None:
        weft, lttng = (
            median_of(self.plain, program, "integers 200000000 1") for program in (self.program, self.lttng)
        )
        print(f"nobody listening: {weft:.2f} ns (under 1); LTTng-UST {lttng:.2f} ns")

    def births(self) -> None:
        for kind in ("forks", "threads"):
            added = self.recorded(f"{kind} 2000", 2000) - self.plain(self.program, f"{kind} 2000")
            print(f"{kind} with one event each: recording adds {added / 1000:.0f} us (under 1000)")

    def starts(self) -> None:
        programs = (self.floor, self.program, self.lttng)
        rounds = [[self.plain(program, "starts 50") for program in programs] for _ in range(25)]
        bare, weft, lttng = (statistics.median(costs) for costs in zip(*rounds, strict=True))
        print(
            f"untraced start-up: adds {(weft - bare) / 1000:.0f} us (under 100); LTTng-UST {(lttng - bare) / 1000:.0f} us"
        )

    def memory(self) -> None:
        """A small buffer that blocks, or the figure would be how far the recorder happened to fall behind."""
        for events in (EVENTS, 20 * EVENTS):
            command = f"/usr/bin/time -f %M -o usage {self.weft} record --buffer 4M --blocking"
            self.output(*command.split(), "--", self.program, "integers", str(events), "1")
            print(
                f"recorder's peak memory, {events:,} events: {int((self.folder / 'usage').read_text()) / 1024:.1f} MiB"
            )

    def size(self) -> None:
        for name, source in (("weft", footprint.with_weft), ("LTTng-UST", footprint.with_lttng)):
            code, data, milliseconds = footprint.cost_of_one(self.folder, source)
            print(
                f"one tracepoint, {name}: {code:.0f} bytes of code, {data:.0f} of data, {milliseconds:.1f} ms to compile"
            )

    def user_events(self) -> None:
        output = self.output(SOURCE / "scripts/guest", self.folder, str(self.user_events_program))
        weft, by_hand = map(float, output.split())
        print(
            f"user_events, emulated: {weft:.0f} ns; by hand {by_hand:.0f} ns, ratio {weft / by_hand:.2f} (at most 1.1)"
        )


def median_of(measure: Callable[[Path, str], float], program: Path, workload: str) -> float:
    return statistics.median(measure(program, workload) for _ in range(REPEATS))


def main() -> None:
    parts = [
        "events",
        "peer",
        "recorder",
        "replay",
        "disabled",
        "births",
        "starts",
        "memory",
        "size",
        "user_events",
    ]
    parser = options_parser(__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build / "bin", Path(folder))
        for part in options.only or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
