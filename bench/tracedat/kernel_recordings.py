"""Records large trace.dat files, once."""

import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def recordings(build: Path) -> dict[str, Path]:
    """The whole system, by trace-cmd in the emulated guest."""
    plain, packed = build / "plain.dat", build / "zstd.dat"
    if not plain.exists():
        subprocess.run([HERE / "../../scripts/guest", build, f"'{HERE}/record.sh' plain.dat"], check=True)
    if not packed.exists():
        subprocess.run(
            ["trace-cmd", "convert", "-i", plain, "-o", packed, "--compression", "zstd"], check=True
        )
    return {"plain": plain, "zstd": packed}


def busy_recording(build: Path) -> Path:
    """Two programs that do nothing but make system calls. It is made here, as the guest's CPUs take turns."""
    busy = build / "busy.dat"
    if busy.exists():
        return busy
    copy = "dd if=/dev/zero of=/dev/null bs=1 count=700000 status=none"
    events = ["-e", "raw_syscalls", "-e", "sched:sched_switch", "--buffer", "256M"]
    with tempfile.TemporaryDirectory() as folder:
        commands: list[list[str | Path]] = [
            [
                build / "bin/weft",
                "record",
                *events,
                "-o",
                "own.dat",
                "--",
                "sh",
                "-c",
                f"{copy} & {copy}; wait",
            ],
            ["trace-cmd", "convert", "-i", "own.dat", "-o", busy, "--compression", "none"],
        ]
        for command in commands:
            subprocess.run(command, cwd=folder, check=True)
    return busy
