#!/usr/bin/python3
"""Times `weft explain` on crashes whose causes lie at the start of a long history. Build the `bench` preset first."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import measure, options_parser

# The workload's name for each, and a member that its explanation must have.
MISTAKES = {
    "an overflow": ("overflow", "origin"),
    "a use after free": ("free", "freed"),
    "the same, with the pointer copied all along": ("moving", "freed"),
}


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=105, help="each has about a million instructions")
    options = parser.parse_args()
    weft, workload = options.build / "bin/weft", options.build / "bin/bench_crashes_workload"

    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/weft.trace"
        for work, (mistake, member) in MISTAKES.items():
            recording = [
                weft,
                "itrace",
                "--memory",
                "-o",
                trace,
                "--",
                workload,
                mistake,
                str(options.rounds),
            ]
            subprocess.run(recording, stderr=subprocess.DEVNULL, check=False)
            crash = json.loads(subprocess.check_output([weft, "explain", "--json", trace]))["crash"]
            if not crash.get(member):
                sys.exit(f"{work} was not explained")
            cost = measure([weft, "explain", trace], 3)
            print(
                f"{work}, in {crash['index'] / 1e6:.0f} million instructions: {cost.seconds:.2f} s and "
                f"{cost.resident_mb:.0f} MB; target 2 s and 1,000 MB for 100 million"
            )


if __name__ == "__main__":
    main()
