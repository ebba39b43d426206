#!/usr/bin/python3
"""What tracing a system call's entry and exit adds to it: weft, bare tracefs and perf record. Needs root.

Bare tracefs is an instance with the kernel's defaults and a pid filter, which nobody reads.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import TRACEFS, options_parser, restart_with_tracefs

EVENTS = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
SELECTION = [word for event in EVENTS for word in ("-e", event)]


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def bare_tracefs(workload: list[str]) -> float:
    instance = TRACEFS / f"instances/bench-syscall-{os.getpid()}"
    instance.mkdir()
    try:
        script = f'echo $$ >set_event_pid; echo {" ".join(EVENTS)} >set_event; exec "$@"'
        return float(output("env", "-C", instance, "sh", "-ec", script, "sh", *workload))
    finally:
        instance.rmdir()


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    restart_with_tracefs()

    weft = options.build / "bin/weft"
    workload = [str(options.build / "bin/bench_syscall"), str(options.calls)]
    rounds, lost = [], 0
    with tempfile.TemporaryDirectory() as folder:
        trace, perf_data = Path(folder, "trace"), Path(folder, "perf.data")
        for _ in range(options.rounds):
            untraced = float(output(*workload))
            traced = [
                float(output(weft, "record", "-o", trace, *SELECTION, "--", *workload)),
                bare_tracefs(workload),
                float(output("perf", "record", "-N", "-B", "-o", perf_data, *SELECTION, "--", *workload)),
            ]
            rounds.append([untraced, *(cost - untraced for cost in traced)])
            summary = json.loads(output(weft, "info", "--json", trace))
            if summary["events"] + summary["lost"] < 2 * options.calls:
                sys.exit(f"weft accounts for too few events: {summary}")
            lost += summary["lost"]
            perf_data.unlink()

    untraced, own, bare, perf = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"medians of {options.rounds} rounds of {options.calls:,} calls, each {untraced:.0f} ns untraced")
    print(f"weft lost {lost:,} events")
    print(f"weft +{own:.0f} ns; bare tracefs +{bare:.0f} ns; ratio {own / bare:.2f}, target at most 1.15")
    print(f"weft +{own:.0f} ns; perf record +{perf:.0f} ns; ratio {own / perf:.2f}, target at most 0.6")


if __name__ == "__main__":
    main()
