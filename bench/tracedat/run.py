#!/usr/bin/python3
"""Times the trace.dat reader beside libtracecmd and trace-cmd, on real recordings.

They are made once, which needs root, and kept in the build folder.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from enlarge import enlarge  # noqa: E402
from kernel_recordings import busy_recording, recordings  # noqa: E402
from measuring import compare, figures, measure, options_parser  # noqa: E402

PARTS = ["plain", "busy", "zstd", "text", "seek"]


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--part", action="append", choices=[*PARTS, "large"], help="'large' writes 2.7 GB")
    options = parser.parse_args()
    parts, build = options.part or PARTS, options.build
    weft, follower, peer = (
        build / "bin" / name for name in ("weft", "bench_tracedat", "bench_tracedat_peer")
    )
    files = recordings(build) | {"busy": busy_recording(build)}
    summary = figures(weft, "info", "--json", files["plain"])
    events, length_ns = summary["events"], summary["last_ns"] - summary["first_ns"]
    print(f"{events:,} events, {files['plain'].stat().st_size / 1e6:.0f} MB")

    for kind, target in (("plain", 20), ("busy", 15), ("zstd", 25)):
        if kind not in parts:
            continue
        if subprocess.check_output([follower, files[kind]]) != subprocess.check_output([peer, files[kind]]):
            sys.exit("weft and libtracecmd read different values")
        count = figures(weft, "info", "--json", files[kind])["events"]
        print(
            f"follow, {kind}: {compare([follower, files[kind]], [peer, files[kind]], 5, count)}, target {target}"
        )
    if "text" in parts:
        speeds = compare([weft, "report", files["plain"]], ["trace-cmd", "report", files["plain"]], 3, events)
        print(f"report as text: {speeds}, target 20")
    if "seek" in parts:
        for kind in ("plain", "zstd"):
            path = files[kind]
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
