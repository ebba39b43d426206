"""The recorder's own cost, between two points at which the workload waits."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

QUIET_SECONDS = 0.02


def cpu_ns(pid: int) -> int:
    """Of all its threads, in the kernel too."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


class Recording:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.expect_line()
        self.await_quiet()

    def expect_line(self) -> None:
        assert self.process.stdout is not None
        if not self.process.stdout.readline():
            raise RuntimeError("the workload has failed")

    def emit(self) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        self.expect_line()

    def await_quiet(self) -> float:
        """Returns when the recorder was last seen working."""
        busy_at, used_ns = time.perf_counter(), cpu_ns(self.process.pid)
        while time.perf_counter() - busy_at < QUIET_SECONDS:
            time.sleep(0.002)
            if (now_ns := cpu_ns(self.process.pid)) - used_ns > 500_000:
                busy_at = time.perf_counter()
            used_ns = now_ns
        return busy_at

    def live_cpu_ns(self) -> int:
        before_ns = cpu_ns(self.process.pid)
        self.emit()
        self.await_quiet()
        return cpu_ns(self.process.pid) - before_ns

    def replay_seconds(self) -> float:
        """The rings are filled while the recorder is stopped."""
        self.process.send_signal(signal.SIGSTOP)
        self.emit()
        start = time.perf_counter()
        self.process.send_signal(signal.SIGCONT)
        return self.await_quiet() - start


@contextlib.contextmanager
def recording(command: list[str | Path], folder: Path, cpu_count: int | None = None) -> Iterator[Recording]:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cpu_count]))
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["taskset", "-c", cpus, *command], cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as process:
        yield Recording(process)


def bare_write_ns(path: Path, size: int) -> int:
    """The CPU time of appending that many bytes to a new file, from a buffer in the cache."""
    piece = os.urandom(128 << 10)
    with path.open("xb", buffering=0) as file:
        start_ns = time.thread_time_ns()
        for _ in range(size // len(piece)):
            file.write(piece)
        used_ns = time.thread_time_ns() - start_ns
    path.unlink()
    return used_ns
