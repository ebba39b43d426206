"""For the tests that need both Debian's Go and a current one."""

import functools
from pathlib import Path

from harness import SOURCE, require_tool, run, skip_outside_ci

GO_VERSIONS = ["debian", "current"]


@functools.cache
def go_command(version):
    if version == "debian":
        require_tool("go")
        return "go"
    result = run(SOURCE / "scripts/go-current", status=None, timeout=900)
    if result.returncode != 0:
        skip_outside_ci(result.stderr)
    return result.stdout.strip()


def build_go(version, source, *options, output="subject"):
    is_external = any("linkmode=external" in option for option in options)
    settings = {"CGO_ENABLED": str(int(is_external)), "CC": "gcc", "GOTOOLCHAIN": "local"}
    run(go_command(version), "build", *options, "-o", output, source, env=settings, timeout=900)
    return Path(output).resolve()
