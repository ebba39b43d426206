"""Runs clang-tidy on the entries of a compilation database, skipping those that have passed as they are.

Most entries are a folder's files together, since the standard library's headers take most of a small file's time.

Usage: tidy.py BUILD_FOLDER [PATH_PREFIX...]
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
SOURCE = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft/tidy"
PLUGIN = SOURCE / "scripts/tidy_scope.cpp"
PLUGIN_FLAGS = ["-std=c++17", "-fPIC", "-isystem", "/usr/lib/llvm-19/include"]
BPF_PROGRAMS = SOURCE / "src/capture/bpf/programs/explain.bpf.c"
BPF_FLAGS = [
    "-target",
    "bpf",
    "-O2",
    "-g",
    f"-I{SOURCE}/src",
    "-idirafter",
    f"/usr/include/{os.uname().machine}-linux-gnu",
]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


@functools.cache
def included_by(path: Path) -> list[Path]:
    folders = [path.parent, SOURCE / "src", SOURCE / "include", SOURCE / "tests", SOURCE / "bench", SOURCE]
    folders += [SOURCE / "python", SOURCE / "packaging"]
    names = INCLUDE.findall(path.read_text(errors="replace"))
    return [(folder / name).resolve() for name in names for folder in folders if (folder / name).is_file()]


def sources_of(path: Path) -> list[Path]:
    """CMake names the file of a group *.cxx."""
    return list(dict.fromkeys(included_by(path))) if path.suffix == ".cxx" else [path]


def fingerprint(path: Path, command: str, version: str) -> str:
    files = sources_of(path)
    for file in files:
        files.extend(header for header in included_by(file) if header not in files)
    files += [folder / ".clang-tidy" for folder in path.parents if (folder / ".clang-tidy").is_file()]
    digest = hashlib.sha256((version + command.replace(str(SOURCE), "")).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def tidy(plugin: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([TIDY, f"--load={plugin}", "--quiet", *arguments], capture_output=True, text=True)


def build_plugin(version: str) -> Path:
    plugin = PASSED / f"{fingerprint(PLUGIN, ' '.join(PLUGIN_FLAGS), version)}.so"
    if not plugin.exists():
        unfinished = plugin.with_suffix(f".{os.getpid()}")
        subprocess.run(["clang++-19", *PLUGIN_FLAGS, "-shared", PLUGIN, "-o", unfinished], check=True)
        unfinished.rename(plugin)
    return plugin


def finds_planted_faults(plugin: Path) -> bool:
    """A plugin that hid too much would pass every file."""
    with tempfile.TemporaryDirectory() as folder:
        header, source = Path(folder, "src/planted.hpp"), Path(folder, "src/planted.cpp")
        header.parent.mkdir()
        header.write_text("#include <string>\ninline int* nothing() { return 0; }\n")
        source.write_text('#include "src/planted.hpp"\nbool is_empty(std::string& s) { return !s.size(); }\n')
        group = Path(folder, "group.cxx")
        group.write_text(f'#include "{source}"\n')
        found = tidy(plugin, f"--config-file={SOURCE / '.clang-tidy'}", group, "--", f"-I{folder}").stdout
    return "modernize-use-nullptr" in found and "readability-container-size-empty" in found


def check(plugin: Path, arguments: list[str], stamp: Path) -> bool:
    result = tidy(plugin, *arguments)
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
    plugin = build_plugin(version)
    if not finds_planted_faults(plugin):
        sys.exit(f"clang-tidy misses planted faults when it loads {PLUGIN}")
    # Each file's command line, and what tells clang-tidy of it.
    commands = {
        Path(entry["file"]): (entry["command"], ["-p", str(build)])
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    commands[PLUGIN] = ("", ["--", *PLUGIN_FLAGS])
    commands[BPF_PROGRAMS] = ("", ["--", *BPF_FLAGS])
    stamps = {
        path: PASSED / fingerprint(path, command, version + plugin.name)
        for path, (command, _) in commands.items()
        if path.suffix in (".c", ".cpp", ".cxx")
        if any(
            str(each).startswith(prefixes) and not each.is_relative_to(build.resolve())
            for each in sources_of(path)
        )
    }
    # The largest first, so that none is left to run alone.
    due = sorted(
        (path for path in stamps if not stamps[path].exists()), key=lambda path: -len(sources_of(path))
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(lambda path: check(plugin, [str(path), *commands[path][1]], stamps[path]), due)
        failures = list(verdicts).count(False)
    print(
        f"clang-tidy: {len(stamps)} files and groups, of which {len(due)} had changed and {failures} have findings"
    )
    return 1 if failures or not stamps else 0


if __name__ == "__main__":
    sys.exit(main())
