#!/usr/bin/python3
"""Times weft's tracepoints beside LTTng-UST and a bare loop. Run `scripts/build bench` first."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import footprint
from lttng_session import lttng_daemon
from measuring import SOURCE, options_parser

EVENTS = 5_000_000
REPEATS = 7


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
        summary = json.loads(self.output(self.weft, "info", "--json"))
        if summary["lost"] != 0 or events not in (None, summary["events"]):
            raise RuntimeError(f"{workload}: {summary['events']} events and {summary['lost']} lost")
        return cost

    def events(self) -> None:
        with lttng_daemon() as daemon:
            daemon.lttng("create bench --output trace")
            daemon.lttng("enable-channel --userspace --subbuf-size 4M --num-subbuf 16 events")
            daemon.lttng("enable-event --userspace --channel events bench:*")
            daemon.lttng("start")
            for kind, threads in (("integers", 1), ("integers", 2), ("strings", 1), ("strings", 2)):
                workload = f"{kind} {EVENTS} {threads}"
                pairs = [
                    (self.recorded(workload, EVENTS * threads), self.plain(self.floor, workload))
                    for _ in range(REPEATS)
                ]
                weft, floor = (statistics.median(costs) for costs in zip(*pairs, strict=True))
                lttng = min(float(daemon.run_program(self.lttng, *workload.split())) for _ in range(2))
                is_target = (kind, threads) == ("integers", 1)
                print(
                    f"{kind}, {threads} thread(s): {weft:.1f} ns an event; floor {floor:.1f} ns, ratio {weft / floor:.2f}"
                    f"{' (at most 1.3)' * is_target}; LTTng-UST {lttng:.0f} ns, ratio 1/{lttng / weft:.1f}"
                    f"{' (at most 1/8)' * is_target}"
                )
            daemon.lttng("destroy")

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
    parts = ["events", "disabled", "births", "starts", "memory", "size", "user_events"]
    parser = options_parser(__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build / "bin", Path(folder))
        for part in options.only or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
