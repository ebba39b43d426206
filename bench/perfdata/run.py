#!/usr/bin/python3
"""Times reading a perf.data with DWARF stacks, beside perf report and perf script.

It samples Python at work, which has deep stacks, for 2 seconds and for ten times as long.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from measuring import figures, measure, options_parser  # noqa: E402

WORK = """
import ast, inspect, json, re, sys, time
while time.process_time() < float(sys.argv[1]):
    text = ast.unparse(ast.parse(inspect.getsource(re)))
    json.loads(json.dumps(sorted(re.findall(r"\\w+", text))))
"""


def record(path: Path, seconds: int) -> Path:
    sampling = ["-e", "cpu-clock", "-F", "10000", "--call-graph", "dwarf", "-m", "8M", "-q", "-N"]
    subprocess.run(
        ["perf", "record", *sampling, "-o", path, sys.executable, "-c", WORK, str(seconds)], check=True
    )
    return path


def main() -> None:
    weft = options_parser(__doc__).parse_args().build / "bin/weft"
    with tempfile.TemporaryDirectory() as folder:
        small = record(Path(folder, "small.data"), 2)
        print(
            f"{figures(weft, 'info', '--json', small)['events']:,} samples, {small.stat().st_size / 1e6:.0f} MB"
        )
        # Neither tool looks for inlined functions, which would slow perf far more.
        for own, peer, target in (("profile", ["report", "--stdio"], 10), ("report", ["script"], 5)):
            ours = measure([weft, own, small], 5)
            theirs = measure(["perf", *peer, "--no-inline", "-i", small], 1)
            print(
                f"weft {own}: {ours.seconds:.2f} s, {ours.resident_mb:.0f} MB resident; "
                f"perf {peer[0]}: {theirs.seconds:.2f} s, {theirs.resident_mb:.0f} MB; "
                f"ratio {theirs.seconds / ours.seconds:.1f}, target {target}",
                flush=True,
            )
        large = record(Path(folder, "large.data"), 20)
        for own in ("profile", "report"):
            print(
                f"weft {own}, ten times the size: {measure([weft, own, large], 1).resident_mb:.0f} MB resident"
            )


if __name__ == "__main__":
    main()
