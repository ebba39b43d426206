"""For the tests that need both Debian's Go and a current one."""

from pathlib import Path

from current_tools import tool_command
from harness import run

GO_VERSIONS = ["debian", "current"]


def go_command(version):
    return tool_command("go", version)


def build_go(version, source, *options, output="subject"):
    is_external = any("linkmode=external" in option for option in options)
    settings = {"CGO_ENABLED": str(int(is_external)), "CC": "gcc", "GOTOOLCHAIN": "local"}
    run(go_command(version), "build", *options, "-o", output, source, env=settings, timeout=900)
    return Path(output).resolve()
