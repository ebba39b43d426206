"""Follows each remedy for a missing privilege word for word, as an ordinary user, on both of the guest's kernels."""

import json
import re

import pytest
from harness import SOURCE, events, in_guest, info

pytestmark = pytest.mark.guest

# `follow` runs the quoted commands of a remedy as the user would with sudo.
SCRIPT = r"""
here=$PWD
mkdir -m 777 /dev/shm/user
cd /dev/shm/user
cp "$(command -v weft)" "$(command -v kernel_workload)" "$(command -v puppet)" .
as_user() { setpriv --reuid "$user" --regid "$user" --clear-groups "$@"; }
sudo() { "$@"; }
id() { echo "$user"; }
follow() { local commands; commands=$(grep -oP "'\Ksudo [^']*"); eval "$commands"; }
doctor() { as_user ./weft doctor --json >"$1.json"; }
remedy() { grep -oP "\"$2\":\{.*?\"remedy\":\K(null|\"[^\"]*\")" "$1.json"; }
marks=(-e sys_enter_lseek -- ./kernel_workload mark 7)

user=1000
umount /sys/kernel/tracing
echo 1 >/proc/sys/kernel/yama/ptrace_scope
as_user ./weft record -o refused "${marks[@]}" 2>refusal || true
doctor at_first
remedy at_first user_events | (follow) 2>/dev/null || true
remedy at_first ptrace | follow
doctor user_events
umount /sys/kernel/tracing
follow <refusal
as_user ./weft record -o by_error "${marks[@]}"
doctor tracefs
remedy tracefs perf | follow
doctor kernel_code
as_user ./weft record -o uprobe --probe libc:nanosleep -- sleep 0.01
remedy kernel_code kprobes | follow
doctor kernel_events
as_user ./weft record -o kprobe --probe kernel:do_nanosleep -- sleep 0.01

user=1001
sysctl -q kernel.perf_event_paranoid=2
eval "$(<"$here/manual.sh")"
as_user ./weft record -o by_manual "${marks[@]}"
# The emulator's CPUs take turns of 100 ms. A sleep that ends before its CPU's next turn never blocks.
echo 's 500000' | as_user ./weft record -o explained --explain -- ./puppet 2>explained.said
as_user ./weft explain --json explained >explained.json
as_user ./weft itrace main -o instructions -- ./kernel_workload mark 7
rm weft kernel_workload puppet
cp -r . "$here"
"""


@pytest.fixture(scope="module", params=[None, "debian"], ids=["6.12", "debian"])
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("remedies")
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/privileges.md").read_text(), re.DOTALL)
    (folder / "manual.sh").write_text("".join(blocks))
    in_guest(SCRIPT, folder, request.param)
    return folder


def findings(results, step):
    return json.loads((results / f"{step}.json").read_text())


def available(results, step):
    return {name for name, finding in findings(results, step).items() if finding["available"]}


def test_the_error_and_the_doctor_give_one_remedy_for_tracefs_and_it_works(results):
    assert findings(results, "at_first")["tracefs"]["remedy"] in (results / "refusal").read_text()
    assert "tracefs" in available(results, "tracefs") and info(results / "by_error")["events"] == 7


def test_the_remedy_for_user_events_works_where_the_kernel_has_them(results):
    assert "user_events" not in available(results, "at_first")
    finding = findings(results, "user_events")["user_events"]
    assert finding["available"] or "this kernel has no user_events" in finding["detail"]


def test_the_remedy_for_attaching_works(results):
    assert "only programs that weft starts" in findings(results, "at_first")["ptrace"]["detail"]
    assert "running processes" in findings(results, "user_events")["ptrace"]["detail"]


def test_probes_are_called_available_once_they_work(results):
    probes = {"uprobes", "kprobes"}
    steps = [available(results, step) & probes for step in ("tracefs", "kernel_code", "kernel_events")]
    assert steps == [set(), {"uprobes"}, probes]
    assert "paranoid=-1" in findings(results, "kernel_code")["perf"]["remedy"]
    assert findings(results, "kernel_events")["perf"]["remedy"] is None
    assert len(events(results / "uprobe")) == len(events(results / "kprobe")) == 2


def test_the_manuals_commands_give_kernel_events_and_all_of_explain(results):
    assert info(results / "by_manual")["events"] == 7
    assert "warning" not in (results / "explained.said").read_text()
    [span] = json.loads((results / "explained.json").read_text())["spans"]
    sleeps = [part for part in span["parts"] if part["cause"] == "sleep"]
    assert sleeps and sleeps[0]["syscall"] == "clock_nanosleep", span
    assert any("nanosleep" in frame["symbol"] for frame in sleeps[0]["stack"])


def test_instructions_are_traced(results):
    assert info(results / "instructions")["instructions"] > 100
