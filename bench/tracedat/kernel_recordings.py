"""Records a large trace.dat, once, in the emulated guest."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


def recordings(build: Path) -> dict[str, Path]:
    plain, packed = build / "plain.dat", build / "zstd.dat"
    if not plain.exists():
        subprocess.run([HERE / "../../scripts/guest", build, f"'{HERE}/record.sh' plain.dat"], check=True)
    if not packed.exists():
        subprocess.run(
            ["trace-cmd", "convert", "-i", plain, "-o", packed, "--compression", "zstd"], check=True
        )
    return {"plain": plain, "zstd": packed}
