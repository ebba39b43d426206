"""Times whole commands."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float
    resident_mb: float


def measure(command: list[str | Path], repeats: int) -> Cost:
    """The quickest of several runs of the whole command, with its output thrown away."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as usage:
            start = time.perf_counter()
            timed: list[str | Path] = ["/usr/bin/time", "-f", "%M", "-o", usage.name, *command]
            subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
            costs.append(Cost(time.perf_counter() - start, int(usage.read()) / 1000))
    return min(costs, key=lambda cost: cost.seconds)


def figures(*command: str | Path) -> dict[str, int]:
    result: dict[str, int] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result
