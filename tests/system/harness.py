"""Runs weft and reads what it prints."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", SOURCE / "build/default")).resolve()
WEFT = BUILD / "bin/weft"


def is_sanitized():
    return "WEFT_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def program(name):
    """A program that the build made."""
    return BUILD / "bin" / name


def run(*command, status=0, timeout=120, env=None, **options):
    """Runs a command with `env` added to the environment; checks its status unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert status is None or result.returncode == status, (command, result.returncode, result.stderr[-3000:])
    return result


def weft(*arguments, **options):
    return run(WEFT, *arguments, **options)


def info(*arguments):
    return json.loads(weft("info", "--json", *arguments).stdout)


def events(*arguments):
    """The events of `weft report --format jsonl`."""
    lines = weft("report", "--format", "jsonl", *arguments).stdout.split("\n")
    return [json.loads(line) for line in lines if line]


def skip_outside_ci(reason):
    """For what can be installed, and for what rests on weft's own word. In CI a skip would hide a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_tool(name):
    if shutil.which(name) is None:
        skip_outside_ci(f"{name} is not installed")


def in_guest(script, folder=".", kernel=None):
    """The output of a bash script that runs as root on the emulated kernel, with the build's programs in its PATH.

    It stops at the first failure. Booting takes seconds, so let one script serve several tests.
    With `kernel="debian"` it runs on Debian 12's own Linux 6.1, and with "debian-6.12" on its later one.
    """
    script = f"set -e; export PATH='{BUILD}/bin':$PATH\n{script}"
    choice = ["--kernel", kernel] if kernel else []
    result = run(SOURCE / "scripts/guest", *choice, folder, script, status=None, timeout=1200)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    return result.stdout
