"""What the benchmarks share: options, timing whole commands, and reaching tracefs."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "6d4e615"
TRACEFS = Path("/sys/kernel/tracing")


@dataclass
class Cost:
    seconds: float
    resident_mb: float


def options_parser(description: str | None) -> argparse.ArgumentParser:
    """With --build, the folder of the build to measure."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=SOURCE / "build/bench")
    return parser


def measure(command: list[str | Path], repeats: int) -> Cost:
    """The median of several runs of the whole command, with its output thrown away."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as usage:
            start = time.perf_counter()
            timed: list[str | Path] = ["/usr/bin/time", "-f", "%M", "-o", usage.name, *command]
            subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
            costs.append(Cost(time.perf_counter() - start, int(usage.read()) / 1000))
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def spread(values: Sequence[float], decimals: int = 2) -> str:
    """The median, and the range."""
    return (
        f"{statistics.median(values):.{decimals}f} ({min(values):.{decimals}f} to {max(values):.{decimals}f})"
    )


def compare(own: list[str | Path], peer: list[str | Path], rounds: int, events: int) -> str:
    """Speeds of two whole commands, which take turns. The quicker one runs three times a round."""
    pairs = [(measure(own, 3), measure(peer, 1)) for _ in range(rounds)]
    own_rates, peer_rates = (
        [events / cost.seconds / 1e6 for cost in costs] for costs in zip(*pairs, strict=True)
    )
    return (
        f"{spread(own_rates, 1)} M events/s, {pairs[0][0].resident_mb:.0f} MB resident; {Path(peer[0]).name} "
        f"{spread(peer_rates)}; ratio {spread([theirs.seconds / ours.seconds for ours, theirs in pairs], 1)}"
    )


def figures(*command: str | Path) -> dict[str, int]:
    result: dict[str, int] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result


def build_first_release() -> Path:
    """The command of release 0.1, which is built from the repository's history once and kept."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "weft/release-0.1")
    command = folder / "build/quickstart/bin/weft"
    if not command.exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(
            ["git", "-C", SOURCE, "archive", FIRST_RELEASE], capture_output=True, check=True
        )
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        subprocess.run(
            [folder / "scripts/build", "quickstart", "weft_command"], stdout=subprocess.DEVNULL, check=True
        )
    return command


def restart_with_tracefs() -> None:
    """Where tracefs is not mounted, runs the benchmark again in a mount namespace that has it."""
    if os.geteuid() != 0:
        sys.exit("this benchmark needs root")
    if not os.path.ismount(TRACEFS):
        mount = f'mount -t tracefs tracefs {TRACEFS} && exec "$@"'
        os.execvp("unshare", ["unshare", "-m", "sh", "-c", mount, "sh", sys.executable, *sys.argv])
