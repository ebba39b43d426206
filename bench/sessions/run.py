#!/usr/bin/python3
"""Measures the flight recorder. Run `scripts/build bench` first; the soak needs root for its kernel events."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import options_parser

ROUND = ["soak:before", "syscalls:sys_enter_getpgid", "syscalls:sys_exit_getpgid", "soak:after"]


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256


def cpu_seconds(pid: int) -> float:
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


class Bench:
    def __init__(self, programs: Path, soak_seconds: int) -> None:
        self.programs = programs
        self.soak_seconds = soak_seconds

    def weft(self, words: str) -> str:
        command = [str(self.programs / "weft"), *words.split()]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def start(self, options: str, program: str) -> int:
        self.weft(f"start bench {options} -- {self.programs / program}")
        return int(json.loads(self.weft("status bench --json"))["pid"])

    def overwriting(self) -> None:
        workload = f"-- {self.programs / 'bench_tracepoint'} integers 5000000 1"
        pairs = [
            [float(self.weft(f"record {mode} {workload}")) for mode in ("--overwrite", "")] for _ in range(31)
        ]
        circling, streaming = (statistics.median(costs) for costs in zip(*pairs, strict=True))
        # The machine's speed drifts, which the two runs of a pair share.
        ratio = statistics.median(one / other for one, other in pairs)
        print(
            f"an event: {circling:.1f} ns overwriting, {streaming:.1f} ns streaming, ratio {ratio:.2f} (at most 1)"
        )

    def idling(self) -> None:
        pid = self.start("--overwrite", "bench_soak 7 5000000")
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(4)
        print(f"an idle flight recorder: {(cpu_seconds(pid) - before) / 4:.2%} of a core (under 1%)")
        costs = []
        for number in range(3):
            start = time.perf_counter()
            self.weft(f"snapshot bench -o snapshot{number}")
            costs.append(time.perf_counter() - start)
        size = sum(path.stat().st_size for path in Path("snapshot0").glob("user*")) / 2**20
        print(f"a snapshot of {size:.0f} MiB: {statistics.median(costs) * 1000:.0f} ms (under 200)")
        self.weft("stop bench")

    def soak(self) -> None:
        calls = "-e sys_enter_getpgid -e sys_exit_getpgid"
        pid = self.start(calls, f"bench_soak {self.soak_seconds}")
        sizes = []
        for _ in range(9):
            time.sleep(self.soak_seconds / 10)
            sizes.append(resident_mib(pid))
        while json.loads(self.weft("status bench --json"))["state"] == "recording":
            time.sleep(1)
        self.weft("stop bench")
        names = [line.split(",")[1] for line in self.weft("report --format csv").splitlines()[1:]]
        misplaced = sum(name != ROUND[index % 4] for index, name in enumerate(names))
        print(
            f"{self.soak_seconds} s soak: {len(names):,} events, {misplaced} out of order (0); "
            f"the recorder had {min(sizes):.1f} to {max(sizes):.1f} MiB resident (flat)"
        )


def main() -> None:
    parts = ["overwriting", "idling", "soak"]
    parser = options_parser(__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--soak-seconds", type=int, default=600)
    options = parser.parse_args()
    bench = Bench(options.build / "bin", options.soak_seconds)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["WEFT_SESSIONS"] = folder
        for part in options.only or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
