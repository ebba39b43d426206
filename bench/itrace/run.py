#!/usr/bin/python3
"""Times `weft itrace` beside callgrind, the step engine and the untraced program. Build the `bench` preset first."""

import random
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from measuring import figures, measure, options_parser

Command = list[str | Path]

ROUNDS = 21_120_000  # 380 million instructions
STEPPED_ROUNDS = 5_000
QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
  select i, i * 7919 % 10007 as k, printf('%x', i * i) as s from n;
create index by_key on t(k, s);
select count(*), sum(length(s)) from (select max(s) as s from t group by k);
"""


@dataclass
class Bench:
    weft: Path
    folder: Path

    def traced(self, function: str, command: Command, *options: str) -> Command:
        return [self.weft, "itrace", "-o", self.folder / "trace", function, *options, "--", *command]

    def instructions(self) -> int:
        return figures(self.weft, "info", "--json", self.folder / "trace")["instructions"]

    def compare(self, name: str, function: str, command: Command, target: str) -> float:
        """Returns the instructions traced in a second."""
        native = measure(command, 3)
        own = measure(self.traced(function, command), 3)
        counting: Command = [
            "valgrind",
            "-q",
            "--tool=callgrind",
            f"--callgrind-out-file={self.folder}/counts",
        ]
        peer = measure([*counting, *command], 1)
        count = self.instructions()
        size = sum(path.stat().st_size for path in (self.folder / "trace").rglob("*") if path.is_file())
        profile = measure([self.weft, "profile", self.folder / "trace"], 1)
        print(
            f"{name}: {count / 1e6:,.0f} M instructions in {own.seconds:.3f} s, {own.resident_mb:.0f} MB resident"
        )
        print(f"  callgrind {peer.seconds:.2f} s; ratio {peer.seconds / own.seconds:.1f}, target {target}")
        print(f"  untraced {native.seconds:.3f} s; {own.seconds / native.seconds:.1f} times as long")
        print(f"  {size / count:.4f} bytes an instruction, target at most 0.25")
        print(f"  weft profile {count / profile.seconds / 1e6:,.0f} M instructions/s, target 200")
        return count / own.seconds

    def loop(self) -> None:
        program = self.weft.parent / "bench_itrace_loop"
        rate = self.compare("loop", "work", [program, str(ROUNDS)], "5, and toward 3 times untraced")
        stepped = measure(self.traced("work", [program, str(STEPPED_ROUNDS)], "--engine", "step"), 1)
        step_rate = self.instructions() / stepped.seconds
        print(
            f"  step engine {step_rate / 1e6:.3f} M instructions/s; ratio {rate / step_rate:,.0f}, target 10,000"
        )
        longer = measure(self.traced("work", [program, str(10 * ROUNDS)]), 1)
        print(f"  ten times as long: {longer.resident_mb:.0f} MB resident, target no more")

    def sqlite3(self) -> None:
        self.compare("sqlite3", "__libc_start_main", ["sqlite3", ":memory:", QUERY], "1")

    def zstd(self) -> None:
        chance = random.Random(1)
        words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(20_000)]
        text = self.folder / "text"
        text.write_text(" ".join(chance.choices(words, k=1_500_000)))
        command: Command = ["zstd", "-q", "--single-thread", "--no-asyncio", "-9", "-c", text]
        self.compare("zstd", "__libc_start_main", command, "1")


def main() -> None:
    workloads = {"loop": Bench.loop, "sqlite3": Bench.sqlite3, "zstd": Bench.zstd}
    parser = options_parser(__doc__)
    parser.add_argument("--only", choices=workloads)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, workload in workloads.items():
            if options.only in (None, name):
                workload(Bench(options.build / "bin/weft", Path(folder)))


if __name__ == "__main__":
    main()
