#!/usr/bin/python3
"""Times the reader beside babeltrace2 on a real LTTng recording.

Build the `bench` preset first. The recording is made once, and kept in the build folder.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from measuring import Cost, figures, measure, options_parser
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

    dummy = measure(["babeltrace2", "-o", "dummy", trace], 2)
    text = measure(["babeltrace2", trace], 1)
    comparisons: list[tuple[str, list[str | Path], str, Cost, str]] = [
        ("decode every field", [library, trace], "babeltrace2 -o dummy", dummy, "10"),
        ("report as text", [weft, "report", trace], "babeltrace2", text, "10"),
        ("report in reverse", [weft, "report", "--reverse", trace], "babeltrace2", text, "none"),
        ("report as jsonl", [weft, "report", "--format", "jsonl", trace], "babeltrace2", text, "none"),
    ]
    for work, command, peer_name, peer, target in comparisons:
        own = measure(command, 3)
        print(
            f"{work:<20}{events / own.seconds / 1e6:6.1f} M events/s, {own.resident_mb:3.0f} MB resident; "
            f"{peer_name} {events / peer.seconds / 1e6:.2f} M/s; "
            f"ratio {peer.seconds / own.seconds:.1f}, target {target}"
        )
    print(f"allocations while reading: {figures(library, trace)['allocations']} (target: none per event)")
    late_ns = summary["first_ns"] + (summary["last_ns"] - summary["first_ns"]) * 9 // 10
    read = figures(library, trace, str(late_ns))["bytes_read"]
    print(f"a seek to 90% of the trace reads {read / 1e6:.2f} MB (target: not what it skips)")
    if options.large:
        large = measure([weft, "report", recording(options.build, EVENTS * 10)], 1)
        print(f"ten times the size: {large.resident_mb:.0f} MB resident (target: under 100)")


if __name__ == "__main__":
    main()
