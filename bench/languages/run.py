#!/usr/bin/python3
"""Times Python's spans beside an empty `with` block, Rust's events beside C's, and servers under --explain.

Run `scripts/build bench` first. The servers need root.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from explain.run import Bench, median_ratio, start, take_turns
from measuring import SOURCE, figures, options_parser

HERE = Path(__file__).resolve().parent
ROUNDS = 11
SERVER_ROUNDS = 7
BLOCKS = 100_000
EVENTS = 2_000_000


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def recorded(build: Path, events: int, *command: str | Path) -> str:
    """Refuses a run that lost anything."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "weft.trace")
        text = output(build / "bin/weft", "record", "-o", trace, "--", *command)
        summary = figures(build / "bin/weft", "info", "--json", trace)
    if (summary["events"], summary["lost"]) != (events, 0):
        raise RuntimeError(f"{command}: {summary['events']} events of {events}, and {summary['lost']} lost")
    return text


def python(build: Path) -> None:
    os.environ["PYTHONPATH"] = str(build / "python")
    command: list[str | Path] = [sys.executable, HERE / "workload.py", str(ROUNDS), str(BLOCKS)]
    for state, target, text in (
        ("nobody listening", "at most 1.5", output(*command)),
        ("recorded", "under 3", recorded(build, 7 * ROUNDS * BLOCKS, *command)),
    ):
        costs = json.loads(text)
        empty, event = costs.pop("empty"), costs.pop("event")
        print(f"Python, {state}: an empty `with` block {empty:.0f} ns; an event {event:.0f} ns")
        for name, cost in costs.items():
            print(f"  a {name.replace('_', ' ')}: {cost:.0f} ns, ratio {cost / empty:.2f} ({target})")
    script = "import time; start = time.thread_time_ns(); import weft; print(time.thread_time_ns() - start)"
    import_ns = statistics.median(int(output(sys.executable, "-c", script)) for _ in range(ROUNDS))
    print(f"import weft: {import_ns / 1e6:.2f} ms")


def rust(build: Path) -> None:
    os.environ["WEFT_BUILD"] = str(build)
    output(SOURCE / "scripts/cargo", "build", "--release", "--manifest-path", HERE / "Cargo.toml")
    programs = (build / "rust/release/bench_rust", build / "bin/bench_c")
    for kind, events in (("integers", EVENTS), ("strings", EVENTS), ("spans", 2 * EVENTS)):
        pairs = [
            [float(recorded(build, events, each, kind, str(EVENTS))) for each in programs]
            for _ in range(ROUNDS)
        ]
        in_rust, in_c = (statistics.median(costs) for costs in zip(*pairs, strict=True))
        target = " (at most 1.2)" * (kind != "spans")
        print(f"Rust, {kind}: {in_rust:.1f} ns; C {in_c:.1f} ns, ratio {in_rust / in_c:.2f}{target}")
    in_rust, in_c = (float(output(each, "integers", str(100 * EVENTS))) for each in programs)
    print(f"Rust, nobody listening: {in_rust:.2f} ns; C {in_c:.2f} ns")


def requests_a_second(bench: Bench, pid: int, url: str, is_traced: bool) -> float:
    with bench.attached(pid, bench.recorder()) if is_traced else contextlib.nullcontext():
        return float(re.findall(r"Requests/sec:\s*(\S+)", output("wrk", "-t1", "-c50", "-d2s", url))[0])


def compare_server(bench: Bench, name: str, command: list[str | Path], paths: list[str], target: str) -> None:
    """The server prints its port, or an address that ends with that."""
    with start(*command) as server:
        assert server.stdout is not None
        port = server.stdout.readline().strip().split(":")[-1]
        try:
            for path in paths:
                rate = partial(requests_a_second, bench, server.pid, f"http://127.0.0.1:{port}{path}")
                rate(False)  # Lets a JIT compile.
                untraced, ours = take_turns(bench.rounds, partial(rate, False), partial(rate, True))
                print(
                    f"{name}, {path} under wrk, 50 connections: {statistics.median(ours):,.0f} a second, "
                    f"{bench.summary()['lost']} lost; untraced {statistics.median(untraced):,.0f}; "
                    f"ratio {median_ratio(ours, untraced):.2f} ({target})"
                )
        finally:
            server.terminate()


def go(build: Path) -> None:
    os.environ.update(CGO_ENABLED="0", GOTOOLCHAIN="local")
    for command in ("go", output(SOURCE / "scripts/current", "go").strip()):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(build, Path(folder), SERVER_ROUNDS)
            output(command, "build", "-o", bench.folder / "server", HERE / "server.go")
            version = output(command, "env", "GOVERSION").strip()
            compare_server(bench, version, [bench.folder / "server"], ["/plain", "/pool"], "at least 0.85")


def java_and_node(build: Path) -> None:
    programs = SOURCE / "tests/programs/runtimes"
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(build, Path(folder), SERVER_ROUNDS)
        output("javac", "-d", folder, *programs.glob("*.java"))
        java: list[str | Path] = ["java", "-cp", folder, "Shop"]
        compare_server(bench, "Java", java, ["/"], "no target")
        compare_server(bench, "Node", ["node", programs / "shop.js"], ["/"], "no target")


def main() -> None:
    parts = {"python": python, "rust": rust, "go": go, "java-and-node": java_and_node}
    parser = options_parser(__doc__)
    parser.add_argument("--only", action="append", choices=list(parts))
    options = parser.parse_args()
    for part in options.only or parts:
        parts[part](options.build)


if __name__ == "__main__":
    main()
