"""weft doctor, against what the machine itself says."""

import os
import re
from pathlib import Path

from harness import WEFT, require_tool, run, weft
from kernel_support import findings, in_tracefs, require, require_namespaces

SOURCES = ["tracepoints", "clock", "tracefs", "perf", "bpf", "user_events", "ptrace", "uprobes", "kprobes"]


def test_every_source_has_a_verdict_and_what_is_missing_a_remedy():
    assert list(findings()) == SOURCES
    text = weft("doctor").stdout
    assert "\033" not in text
    for name, finding in findings().items():
        assert finding["detail"] and (finding["available"] or finding["remedy"])
        assert re.search(rf"^{name} +{'yes' if finding['available'] else 'no'} ", text, re.MULTILINE)


def test_the_clock_follows_the_kernels():
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource").read_text().strip()
    assert ("read the CPU's counter" in findings()["clock"]["detail"]) == (source == "tsc")


def test_root_can_use_what_the_kernel_has():
    require_namespaces()
    if "tracefs" in Path("/proc/filesystems").read_text():
        assert findings()["tracefs"]["available"]
    require("tracefs")
    files = in_tracefs("ls").split()
    assert findings()["uprobes"]["available"] == ("uprobe_events" in files)
    assert findings()["kprobes"]["available"] == ("kprobe_events" in files)
    assert not findings()["user_events"]["available"] or "user_events_data" in files


def test_the_verdict_on_perf_is_perfs_own():
    require_tool("perf")
    counted = run("perf", "stat", "-e", "cpu-clock:u", "true", status=None).returncode == 0
    assert findings()["perf"]["available"] == counted


def test_a_container_without_tracefs_is_told_what_to_add():
    require_namespaces()
    require_tool("setpriv")
    script = f"umount -a -t tracefs; exec setpriv --bounding-set -sys_admin {WEFT} doctor"
    text = run("unshare", "-m", "sh", "-c", script).stdout
    assert re.search(r"^tracefs +no .*not mounted.*\n.*CAP_SYS_ADMIN", text, re.MULTILINE)


def test_an_operand_is_bad_usage():
    assert "no operand" in weft("doctor", "now", status=2).stderr
    assert os.listdir() == []
