#!/usr/bin/python3
"""Times the reader beside babeltrace2 on a real LTTng recording.

Build the `bench` preset first. The recording is made once, and kept in the build folder.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from measuring import compare, figures, measure, options_parser, spread
from recording import record

EVENTS = 5_000_000


def recording(build: Path, events: int) -> Path:
    trace = build / f"lttng-{events}"
    if not trace.exists():
        record(build / "bin/bench_reader_workload", events, trace)
    return trace


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument(
        "--large", action="store_true", help="also check memory at ten times the size (2.5 GB)"
    )
    options = parser.parse_args()
    weft, library = options.build / "bin/weft", options.build / "bin/bench_reader"
    trace = recording(options.build, EVENTS)
    summary = figures(weft, "info", "--json", trace)
    events = summary["events"]
    size = sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())
    print(f"{events:,} LTTng events, {size / 1e6:.0f} MB")

    print(
        f"decode every field: {compare([library, trace], ['babeltrace2', '-o', 'dummy', trace], 3, events)}, target 20"
    )
    print(f"report as text: {compare([weft, 'report', trace], ['babeltrace2', trace], 3, events)}, target 20")
    for command in ("report --reverse", "report --format jsonl", "info"):
        rates = [events / measure([weft, *command.split(), trace], 1).seconds / 1e6 for _ in range(3)]
        print(f"{command}: {spread(rates, 1)} M events/s")
    print(f"allocations while reading: {figures(library, trace)['allocations']} (target: none per event)")
    late_ns = summary["first_ns"] + (summary["last_ns"] - summary["first_ns"]) * 9 // 10
    read = figures(library, trace, str(late_ns))["bytes_read"]
    print(f"a seek to 90% of the trace reads {read / 1e6:.2f} MB (target: not what it skips)")
    if options.large:
        large = measure([weft, "report", recording(options.build, EVENTS * 10)], 1)
        print(f"ten times the size: {large.resident_mb:.0f} MB resident (target: under 100)")


if __name__ == "__main__":
    main()
