#!/usr/bin/python3
"""Times weft convert on a kernel trace and on a program's, and beside trace-cmd convert.

The kernel trace is that of bench/tracedat, which is recorded once in the emulated guest.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parent / "tracedat")]

from kernel_recordings import recordings  # noqa: E402
from measuring import figures, measure, options_parser  # noqa: E402

REQUESTS = 1_000_000
TARGETS = {"x.dat": 5, "x.ctf": 5, "x.pftrace": 2}


def size_mb(path: Path) -> float:
    return sum(part.stat().st_size for part in (path, *path.rglob("*")) if part.is_file()) / 1e6


def main() -> None:
    parser = options_parser(__doc__)
    build = parser.parse_args().build
    weft, kernel = build / "bin/weft", recordings(build)
    with tempfile.TemporaryDirectory(dir=build) as name:
        folder = Path(name)
        own = folder / "spans.trace"
        workload = build / "bin/bench_convert_workload"
        subprocess.run([weft, "record", "--blocking", "-o", own, "--", workload, str(REQUESTS)], check=True)
        for source in (kernel["plain"], own):
            events = figures(weft, "info", "--json", source)["events"]
            for output, target in TARGETS.items():
                cost = measure([weft, "convert", source, "-o", folder / output], 3)
                print(
                    f"{source.name:<12} to {output:<10}{events / cost.seconds / 1e6:5.1f} M events/s, target {target}; "
                    f"{cost.resident_mb:.0f} MB resident, {size_mb(folder / output):.0f} MB written",
                    flush=True,
                )
        ours, theirs = folder / "x.dat", folder / "peer.dat"
        for source in kernel.values():
            cost = measure([weft, "convert", source, "-o", ours], 3)
            peer = measure(["trace-cmd", "convert", "-i", source, "-o", theirs, "--compression", "zstd"], 3)
            print(
                f"{source.name:<12} to zstd: {cost.seconds:.2f} s and {size_mb(ours):.0f} MB; trace-cmd convert "
                f"{peer.seconds:.2f} s and {size_mb(theirs):.0f} MB; ratio {peer.seconds / cost.seconds:.2f}, target 1"
            )


if __name__ == "__main__":
    main()
