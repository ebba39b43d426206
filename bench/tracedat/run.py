#!/usr/bin/python3
"""Times the trace.dat reader beside libtracecmd and trace-cmd, on a real recording.

The recording is made once, by trace-cmd in the emulated guest, and kept in the build folder.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from enlarge import enlarge  # noqa: E402
from kernel_recordings import recordings  # noqa: E402
from measuring import Cost, figures, measure, options_parser  # noqa: E402

PARTS = ["plain", "zstd", "text", "seek"]


def show(work: str, events: int, own: Cost, peer_name: str, peer: Cost, target: int) -> None:
    print(
        f"{work:<16}{events / own.seconds / 1e6:6.1f} M events/s, {own.resident_mb:3.0f} MB resident; "
        f"{peer_name} {events / peer.seconds / 1e6:.2f} M/s; "
        f"ratio {peer.seconds / own.seconds:.1f}, target {target}",
        flush=True,
    )


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--part", action="append", choices=[*PARTS, "large"], help="'large' writes 2.7 GB")
    options = parser.parse_args()
    parts, build = options.part or PARTS, options.build
    weft, follower, peer = (
        build / "bin" / name for name in ("weft", "bench_tracedat", "bench_tracedat_peer")
    )
    files = recordings(build)
    summary = figures(weft, "info", "--json", files["plain"])
    events, length_ns = summary["events"], summary["last_ns"] - summary["first_ns"]
    print(f"{events:,} events, {files['plain'].stat().st_size / 1e6:.0f} MB")

    for kind, target in (("plain", 10), ("zstd", 25)):
        if kind not in parts:
            continue
        if subprocess.check_output([follower, files[kind]]) != subprocess.check_output([peer, files[kind]]):
            sys.exit("weft and libtracecmd read different values")
        own = measure([follower, files[kind]], 5)
        show(f"follow, {kind}", events, own, "libtracecmd", measure([peer, files[kind]], 1), target)
    if "text" in parts:
        own = measure([weft, "report", files["plain"]], 3)
        show(
            "report as text",
            events,
            own,
            "trace-cmd",
            measure(["trace-cmd", "report", files["plain"]], 1),
            10,
        )
    if "seek" in parts:
        for kind, path in files.items():
            allocations = figures(build / "bin/bench_reader", path)["allocations"]
            read = figures(build / "bin/bench_reader", path, str(summary["first_ns"] + length_ns * 9 // 10))
            print(
                f"{kind}: {allocations} allocations in all; "
                f"opening and seeking to 90% read {read['bytes_read'] / 1e6:.2f} MB"
            )
    if "large" in parts:
        large = build / "large.dat"
        enlarge(files["plain"], large, 10)
        cost = measure([weft, "report", large], 1)
        print(f"ten times the size: {cost.resident_mb:.0f} MB resident, target under 100")
        large.unlink()


if __name__ == "__main__":
    main()
