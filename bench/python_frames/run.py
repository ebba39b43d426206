#!/usr/bin/python3
"""What `record --explain` costs a CPU-bound Python script, whose frames it reads at each sample. Needs root."""

import json
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from explain.run import Bench, median_ratio, take_turns
from measuring import options_parser, restart_with_tracefs
from syscall.run import output

# It prints how long the work took, below so many frames. Each is of another function, as recursion is cheaper to read.
SCRIPT = """
import sys, time
def work():
    begin = time.perf_counter()
    counts = {}
    for number in range(5_000_000):
        counts[number % 1000] = counts.get(number % 1000, 0) + len(str(number))
    print(time.perf_counter() - begin)
callee = "work"
for level in range(int(sys.argv[1]) - 2):
    exec(compile(f"def level_{level}(): return {callee}()", f"/srv/shop/module_{level // 2}.py", "exec"))
    callee = f"level_{level}"
globals()[callee]()
"""


def compare(bench: Bench, python: Path, depth: int) -> None:
    script = bench.folder / "script.py"
    script.write_text(SCRIPT)

    def seconds(*recorder: str | Path) -> float:
        return float(output(*recorder, python, script, str(depth)))

    untraced, ours = take_turns(bench.rounds, seconds, partial(seconds, *bench.recorder(), "--"))
    (span,) = json.loads(output(bench.weft, "explain", "--json", bench.trace))["spans"]
    print(
        f"{output(python, '-V').strip()}, {depth} frames deep: {statistics.median(ours):.3f} s, found in "
        f"{span['parts'][0]['function']}; untraced {statistics.median(untraced):.3f} s; "
        f"ratio {median_ratio(ours, untraced):.3f}, target at most 1.03"
    )


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    restart_with_tracefs()
    # scripts/pythons fetches it.
    newest = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "weft/python/3.14/bin/python3")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build, Path(folder), options.rounds)
        for python in filter(Path.exists, (Path("/usr/bin/python3"), newest)):
            for depth in (5, 50):
                compare(bench, python, depth)


if __name__ == "__main__":
    main()
