#!/usr/bin/python3
"""What `record --explain` costs a program, and how fast `explain` reads. Needs root.

The first run builds release 0.1 from the repository's history, to compare the traces' sizes with.
"""

import contextlib
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import build_first_release, figures, measure, options_parser, restart_with_tracefs
from syscall.run import output

Words = list[str | Path]
# Hiding the kernel's BTF from weft makes it fall back on perf and tracefs.
WITHOUT_BPF: Words = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$0" "$@"']


def take_turns(rounds: int, *runs: Callable[[], float]) -> list[tuple[float, ...]]:
    """Each run's results. The runs take turns, to share the noise."""
    return list(zip(*([run() for run in runs] for _ in range(rounds)), strict=True))


def medians(rounds: int, *runs: Callable[[], float]) -> list[float]:
    return [statistics.median(results) for results in take_turns(rounds, *runs)]


def median_ratio(ours: tuple[float, ...], theirs: tuple[float, ...]) -> float:
    return statistics.median(one / other for one, other in zip(ours, theirs, strict=True))


def wait_until(is_done: Callable[[], bool], process: subprocess.Popen[str]) -> None:
    while not is_done():
        if process.poll() is not None:
            sys.exit(f"{process.args!r} has ended early")
        time.sleep(0.02)


def start(*command: str | Path) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


def has_bpf_link(pid: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any("bpf_link" in str(path.readlink()) for path in Path(f"/proc/{pid}/fd").iterdir())
    return False


class Bench:
    def __init__(self, build: Path, folder: Path, rounds: int) -> None:
        self.programs = build / "bin"
        self.weft = self.programs / "weft"
        self.folder = folder
        self.trace = folder / "weft.trace"
        self.rounds = rounds

    def recorder(self, weft: Path | None = None) -> Words:
        return [weft or self.weft, "record", "-o", self.trace, "--explain"]

    def recorder_without_requests(self) -> Words:
        return [*self.recorder(), "--no-requests"]

    def summary(self) -> dict[str, int]:
        return figures(self.weft, "info", "--json", self.trace)

    def switch_ns(self, *recorder: str | Path, rounds: int = 200_000) -> float:
        return float(output(*recorder, self.programs / "bench_explain", str(rounds))) / 2

    def switch_under_offcputime_ns(self) -> float:
        with start("sh", "-c", 'read -r _ && exec "$0" 200000', self.programs / "bench_explain") as workload:
            with start("offcputime", "-p", str(workload.pid)) as peer:
                wait_until(partial(has_bpf_link, peer.pid), peer)
                round_ns = float(workload.communicate("\n")[0])
                peer.terminate()
        return round_ns / 2

    def switches(self) -> None:
        untraced, theirs, fallback, ours = medians(
            self.rounds,
            self.switch_ns,
            self.switch_under_offcputime_ns,
            partial(self.switch_ns, *WITHOUT_BPF, *self.recorder(), "--", rounds=5000),
            partial(self.switch_ns, *self.recorder(), "--"),
        )
        ours, theirs = ours - untraced, theirs - untraced
        print(
            f"a switch and its wake-up: +{ours:.0f} ns, {self.summary()['lost']} lost; without BPF "
            f"+{fallback - untraced:.0f} ns\n"
            f"  offcputime +{theirs:.0f} ns; ratio {ours / theirs:.2f}, target at most 0.5\n"
            f"  untraced {untraced:.0f} ns; ratio {ours / untraced:.2f}, target at most 0.33"
        )

    def calls(self) -> None:
        def call_ns(*recorder: str | Path) -> float:
            return float(output(*recorder, self.programs / "bench_syscall", "3000000"))

        def bystanders_call_ns() -> float:
            with start(*self.recorder(), "--", "sh", "-c", "echo && exec cat") as recorded:
                assert recorded.stdout is not None
                recorded.stdout.readline()
                return call_ns()

        untraced, ours, bystander = take_turns(
            2 * self.rounds + 1, call_ns, partial(call_ns, *self.recorder(), "--"), bystanders_call_ns
        )
        print(
            f"a system call of {statistics.median(untraced):.0f} ns, to untraced: {median_ratio(ours, untraced):.3f} "
            f"in the program, {median_ratio(bystander, untraced):.3f} in a bystander; target at most 1.03"
        )

    @contextlib.contextmanager
    def redis_server(self) -> Iterator[tuple[int, list[str]]]:
        """Gives its pid, and a client's options for it."""
        port = free_port()
        address = ["-h", "127.0.0.1", "-p", port]

        def answers() -> bool:
            return (
                subprocess.run(["redis-cli", *address, "ping"], capture_output=True, check=False).returncode
                == 0
            )

        options: Words = ["--save", "", "--dir", self.folder, "--enable-debug-command", "yes"]
        with start("redis-server", "--bind", "127.0.0.1", "--port", port, *options) as server:
            try:
                wait_until(answers, server)
                yield server.pid, address
            finally:
                server.terminate()

    @contextlib.contextmanager
    def attached(self, pid: int, recorder: Words) -> Iterator[None]:
        subprocess.run(["rm", "-rf", self.trace], check=True)
        with start(*recorder, "-p", str(pid)) as recording:
            wait_until(self.trace.exists, recording)
            yield
            recording.send_signal(signal.SIGINT)

    @staticmethod
    def get_count(clients: int) -> int:
        return 100_000 if clients > 1 else 30_000

    def gets_a_second(
        self, server: tuple[int, list[str]], clients: int, recorder: Words | None = None
    ) -> float:
        pid, address = server
        load = ["-t", "get", "-n", str(self.get_count(clients)), "-c", str(clients), "--csv"]
        with self.attached(pid, recorder) if recorder else contextlib.nullcontext():
            listing = output("redis-benchmark", *address, *load)
        return float(listing.splitlines()[-1].split(",")[1].strip('"'))

    def redis(self) -> None:
        with self.redis_server() as server:
            for clients in (1, 50):
                rate = partial(self.gets_a_second, server, clients)
                untraced, ours = take_turns(
                    6 * self.rounds + 1, rate, partial(rate, self.recorder_without_requests())
                )
                print(
                    f"redis GET, {clients} clients: {statistics.median(ours):,.0f} a second, "
                    f"{self.summary()['lost']} lost; untraced {statistics.median(untraced):,.0f}; "
                    f"ratio {median_ratio(ours, untraced):.3f}, target at least 0.95"
                )

    def sizes(self) -> None:
        first_release = build_first_release()

        def trace_bytes(work: Callable[[Words], object], recorder: Words) -> float:
            work(recorder)
            return sum(path.stat().st_size for path in self.trace.rglob("*") if path.is_file())

        with self.redis_server() as server:
            works: dict[str, Callable[[Words], object]] = {
                "400,000 switches": lambda recorder: self.switch_ns(*recorder, "--"),
                "30,000 GETs from 1 client": partial(self.gets_a_second, server, 1),
                "100,000 GETs from 50": partial(self.gets_a_second, server, 50),
            }
            for name, work in works.items():
                theirs, ours = medians(
                    3,
                    partial(trace_bytes, work, self.recorder(first_release)),
                    partial(trace_bytes, work, self.recorder_without_requests()),
                )
                print(
                    f"the trace of {name}: {ours / 1e6:.1f} MB; release 0.1 {theirs / 1e6:.1f} MB; "
                    f"ratio {ours / theirs:.2f}, target at most 0.2"
                )

    def attaching(self) -> None:
        def seconds(*command: str | Path) -> float:
            begin = time.perf_counter()
            output(*command)
            return time.perf_counter() - begin

        def attach(count: int, is_recorded: bool = True) -> tuple[float, float]:
            """The recorder's seconds beyond its duration, and the program's longest round in milliseconds."""
            limited: Words = ["prlimit", "--nofile=1024", *self.recorder(), "--duration", "100ms"]
            with start(self.programs / "bench_threads", str(count)) as program:
                assert program.stdout is not None
                program.stdout.readline()
                taken = seconds(*limited, "-p", str(program.pid)) if is_recorded else seconds("sleep", "0.3")
                return taken - 0.1, float(program.communicate()[0]) / 1e6

        (launch,) = medians(self.rounds, partial(seconds, *self.recorder(), "--", "true"))
        print(f"starting and stopping around a command: {launch:.2f} s, target under 0.3")
        for count in (0, 5000):
            taken, held = zip(*(attach(count) for _ in range(self.rounds)), strict=True)
            untraced = [attach(count, False)[1] for _ in range(self.rounds)]
            print(
                f"attaching to {count + 1:,} threads and leaving: {statistics.median(taken):.2f} s; the program's "
                f"longest round {statistics.median(held):.1f} ms, target under 10; "
                f"untraced {statistics.median(untraced):.1f} ms"
            )

    def reading(self) -> None:
        for rounds in (170_000, 1_700_000):
            output(*self.recorder(), "--", self.programs / "bench_explain", str(rounds), "4")
            count = self.summary()["events"]
            cost = measure([self.weft, "explain", self.trace], 3)
            print(
                f"explaining {count / 1e6:.1f} M events: {count / cost.seconds / 1e6:.1f} M a second, target 10; "
                f"{cost.resident_mb:.0f} MB resident, target flat"
            )


def run_parts(make_bench: type[Bench], description: str | None, parts: list[str]) -> None:
    parser = options_parser(description)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    restart_with_tracefs()
    with tempfile.TemporaryDirectory() as folder:
        bench = make_bench(options.build, Path(folder), options.rounds)
        for part in options.part or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    run_parts(Bench, __doc__, ["switches", "calls", "redis", "sizes", "attaching", "reading"])
