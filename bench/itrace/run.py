#!/usr/bin/python3
"""Times `weft itrace` beside callgrind, uftrace, the step engine and the untraced program. Build the `bench` preset first."""

import random
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from measuring import FIRST_RELEASE, SOURCE, build_first_release, figures, measure, options_parser

Command = list[str | Path]

ROUNDS = 21_120_000  # 380 million instructions
STEPPED_ROUNDS = 5_000
TIMED_CALLS = 10_000_000
QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
  select i, i * 7919 % 10007 as k, printf('%x', i * i) as s from n;
create index by_key on t(k, s);
select count(*), sum(length(s)) from (select max(s) as s from t group by k);
"""
SCRIPT = "import argparse, json, re; print(re.sub('1+', 'x', json.dumps(list(range(9999)))))"


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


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
        own = measure(self.traced(function, command), 5)
        counting: Command = [
            "valgrind",
            "-q",
            "--tool=callgrind",
            f"--callgrind-out-file={self.folder}/counts",
        ]
        peer = measure([*counting, *command], 1)
        count = self.instructions()
        size = size_of(self.folder / "trace")
        profile = measure([self.weft, "profile", self.folder / "trace"], 1)
        print(
            f"{name}: {count / 1e6:,.0f} M instructions in {own.seconds:.3f} s, {own.resident_mb:.0f} MB resident"
        )
        print(f"  callgrind {peer.seconds:.2f} s; ratio {peer.seconds / own.seconds:.1f}, target {target}")
        print(
            f"  untraced {native.seconds:.3f} s; {own.seconds / native.seconds:.1f} times as long, target 3"
        )
        print(f"  {size / count:.4f} bytes an instruction, target at most 0.25")
        print(f"  weft profile {count / profile.seconds / 1e6:,.0f} M instructions/s, target 200")
        return count / own.seconds

    def loop(self) -> None:
        program = self.weft.parent / "bench_itrace_loop"
        rate = self.compare("loop", "work", [program, str(ROUNDS)], "5")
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

    def beside_untraced(self, name: str, command: Command, target: int, *options: str) -> None:
        native = measure(command, 5)
        own = measure(self.traced("__libc_start_main", command, *options), 3)
        print(f"{name}: {self.instructions() / 1e6:,.0f} M instructions in {own.seconds:.3f} s")
        print(
            f"  untraced {native.seconds:.3f} s; {own.seconds / native.seconds:.1f} times as long, target {target}"
        )

    def beside_first_release(self, name: str, command: Command) -> None:
        first = Bench(build_first_release(), self.folder)
        commands = (command, *(bench.traced("__libc_start_main", command) for bench in (first, self)))
        rounds = [[measure(each, 1).seconds for each in commands] for _ in range(5)]
        native, theirs, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{name}: {self.instructions() / 1e6:,.0f} M instructions in {ours:.3f} s")
        print(
            f"  {ours / native:.1f} times untraced; release 0.1, {theirs / native:.1f}; "
            f"ratio {ours / theirs:.2f}, target at most 0.33"
        )

    def once(self) -> None:
        """Programs that run much code once."""
        self.beside_first_release("python3", ["/usr/bin/python3", "-c", SCRIPT])
        self.beside_first_release("git", ["git", "-C", SOURCE, "log", "--stat", "-n", "20", FIRST_RELEASE])
        source = self.folder / "small.cpp"
        source.write_text(
            "#include <vector>\nint sum(std::vector<int> all) { all.push_back(1); return all[0]; }\n"
        )
        self.beside_first_release(
            "clang++", ["clang++-19", "-O2", "-c", source, "-o", self.folder / "small.o"]
        )

    def memory(self) -> None:
        self.beside_untraced("sqlite3 --memory", ["sqlite3", ":memory:", QUERY], 10, "--memory")
        print(
            f"  {size_of(self.folder / 'trace') / self.instructions():.2f} bytes an instruction, target at most 1"
        )

    def history(self) -> None:
        program = self.weft.parent / "bench_itrace_loop"
        short, long = (
            measure(self.traced("work", [program, str(rounds)], "--memory", "--last", "10M"), 1)
            for rounds in (ROUNDS // 10, ROUNDS)
        )
        print(
            f"--last 10M: {short.resident_mb:.0f} MB resident, and {long.resident_mb:.0f} at ten times the length"
        )

    def times(self) -> None:
        command: Command = [self.weft.parent / "bench_itrace_loop", str(TIMED_CALLS)]
        native = measure(command, 3).seconds
        own = measure(self.traced("work", command, "--times"), 3).seconds - native
        peer = (
            measure(["uftrace", "record", "-P", ".", "-d", self.folder / "uftrace", *command], 3).seconds
            - native
        )
        own_bytes, peer_bytes = size_of(self.folder / "trace"), size_of(self.folder / "uftrace")
        print(f"--times: {own / TIMED_CALLS * 1e9:.0f} ns and {own_bytes / TIMED_CALLS:.1f} bytes a call")
        print(f"  uftrace {peer / TIMED_CALLS * 1e9:.0f} ns; ratio {own / peer:.2f}, target at most 0.33")
        print(
            f"  uftrace {peer_bytes / TIMED_CALLS:.1f} bytes; ratio {own_bytes / peer_bytes:.2f}, target at most 0.25"
        )


def main() -> None:
    workloads = {
        workload.__name__: workload
        for workload in (
            Bench.loop,
            Bench.sqlite3,
            Bench.zstd,
            Bench.once,
            Bench.memory,
            Bench.history,
            Bench.times,
        )
    }
    parser = options_parser(__doc__)
    parser.add_argument("--only", choices=workloads)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, workload in workloads.items():
            if options.only in (None, name):
                workload(Bench(options.build / "bin/weft", Path(folder)))


if __name__ == "__main__":
    main()
