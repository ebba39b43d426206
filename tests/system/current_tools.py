"""For the tests that need both Debian's version of a language and a current one."""

import functools

from harness import SOURCE, require_tool, run, skip_outside_ci


@functools.cache
def tool_command(tool, version):
    if version == "debian":
        require_tool(tool)
        return tool
    result = run(SOURCE / "scripts/current", tool, status=None, timeout=900)
    if result.returncode != 0:
        skip_outside_ci(result.stderr)
    return result.stdout.strip()
