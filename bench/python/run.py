#!/usr/bin/python3
"""Times a DataFrame of a million events, and a plain loop over them, beside babeltrace2's bindings.

Build the `bench` preset first.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bt2
import pandas

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import options_parser

COLUMNS = ["time_ns", "event", "cpu", "pid", "tid", "comm", "id", "path", "size", "load"]


def peer_dataframe(trace: str) -> Any:
    """The same table. What a packet says is read once for each, as bt2 is slow to wrap its fields."""
    rows = []
    places = {}
    for message in bt2.TraceCollectionMessageIterator(trace):
        if type(message) is bt2._PacketBeginningMessageConst:
            context = message.packet.context_field
            place = (
                int(context["cpu_id"]),
                int(context["pid"]),
                int(context["tid"]),
                str(context["procname"]),
            )
            places[message.packet.addr] = place
        elif type(message) is bt2._EventMessageConst:
            event = message.event
            fields = event.payload_field
            own = (int(fields["id"]), str(fields["path"]), int(fields["size"]), float(fields["load"]))
            rows.append(
                (message.default_clock_snapshot.ns_from_origin, event.name, *places[event.packet.addr], *own)
            )
    return pandas.DataFrame(rows, columns=COLUMNS)


def peer_sum(trace: str) -> int:
    messages = bt2.TraceCollectionMessageIterator(trace)
    return sum(
        int(one.event.payload_field["size"]) for one in messages if type(one) is bt2._EventMessageConst
    )


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time, and the result."""
    seconds = []
    for _ in range(repeats):
        result = None
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[repeats // 2], result


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    sys.path.insert(0, str(options.build / "python"))
    import weft

    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/trace"
        record = [options.build / "bin/weft", "record", "--blocking", "-o", trace, "--"]
        subprocess.run(
            [*record, options.build / "bin/bench_python_workload", str(options.events)], check=True
        )

        own_seconds, own = timed(lambda: weft.open(trace).dataframe("store:request"), 5)
        peer_seconds, peer = timed(lambda: peer_dataframe(trace), 1)
        pandas.testing.assert_frame_equal(own, peer, check_dtype=False)
        print(
            f"a DataFrame of {len(own):,} events and {len(own.columns)} columns: {own_seconds:.3f} s; "
            f"python3-bt2 {peer_seconds:.1f} s; ratio {peer_seconds / own_seconds:.0f}, target 100"
        )

        own_seconds, own = timed(lambda: sum(event["size"] for event in weft.open(trace)), 1)
        peer_seconds, peer = timed(lambda: peer_sum(trace), 1)
        if own != peer:
            sys.exit(f"the sums differ: {own} and {peer}")
        print(
            f"a loop that adds up one field: {own_seconds:.2f} s; "
            f"python3-bt2 {peer_seconds:.1f} s; ratio {peer_seconds / own_seconds:.1f}, target none"
        )


if __name__ == "__main__":
    main()
