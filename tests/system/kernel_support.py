"""For the tests that record kernel events."""

import functools
import json
import os

import pytest
from harness import require_tool, run, skip_outside_ci, weft


@functools.cache
def findings():
    return json.loads(weft("doctor", "--json").stdout)


def require(source):
    """Skips, or in CI fails, unless `weft doctor` says that this user can use the source."""
    if not findings()[source]["available"]:
        skip_outside_ci(f"{source}: {findings()[source]['detail']}")


def require_namespaces():
    require_tool("unshare")
    if os.geteuid() != 0 or run("unshare", "-mpf", "true", status=None).returncode != 0:
        pytest.skip("making namespaces needs root with CAP_SYS_ADMIN")


def in_tracefs(script):
    """The output of a shell script that runs in tracefs, mounted for it alone."""
    mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"
    return run("unshare", "-m", "sh", "-ec", f"{mount}; cd /sys/kernel/tracing; {script}").stdout
