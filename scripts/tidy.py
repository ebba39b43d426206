"""Runs clang-tidy on the files of a compilation database, skipping those that have passed as they are.

Usage: tidy.py BUILD_FOLDER [PATH_PREFIX...]
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
SOURCE = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft/tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


@functools.cache
def included_by(path: Path) -> list[Path]:
    folders = [path.parent, SOURCE / "src", SOURCE / "include", SOURCE / "tests", SOURCE / "bench", SOURCE]
    folders += [SOURCE / "python", SOURCE / "packaging"]
    names = INCLUDE.findall(path.read_text(errors="replace"))
    return [(folder / name).resolve() for name in names for folder in folders if (folder / name).is_file()]


def fingerprint(path: Path, command: str, version: str) -> str:
    files = [path]
    for file in files:
        files.extend(header for header in included_by(file) if header not in files)
    files += [folder / ".clang-tidy" for folder in path.parents if (folder / ".clang-tidy").is_file()]
    digest = hashlib.sha256((version + command.replace(str(SOURCE), "")).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def check(build: Path, path: Path, stamp: Path) -> bool:
    result = subprocess.run([TIDY, "-p", str(build), "--quiet", str(path)], capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    prefixes = tuple(str(Path(prefix).resolve()) for prefix in sys.argv[2:] or [str(SOURCE)])
    version = subprocess.check_output([TIDY, "--version"], text=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    stamps = {
        Path(entry["file"]): PASSED / fingerprint(Path(entry["file"]), entry["command"], version)
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["file"].startswith(prefixes) and not Path(entry["file"]).is_relative_to(build.resolve())
        if entry["file"].endswith((".c", ".cpp"))
    }
    due = [path for path, stamp in stamps.items() if not stamp.exists()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(lambda path: check(build, path, stamps[path]), due)).count(False)
    print(f"clang-tidy: {len(stamps)} files, of which {len(due)} had changed and {failures} have findings")
    return 1 if failures or not stamps else 0


if __name__ == "__main__":
    sys.exit(main())
