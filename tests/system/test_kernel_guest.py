"""What the development kernel cannot do: user events, and recordings of the whole system by trace-cmd."""

import json
from collections import Counter

import pytest
from harness import events, in_guest, info
from tracedat_oracle import check_fields, check_messages

pytestmark = pytest.mark.guest

SCRIPT = r"""
weft doctor --json >doctor.json
weft record -o late -e user_events:weft_late --filter 'number >= 5' -- kernel_workload user-events 10
weft record -o threads -e sys_enter_lseek --filter 'fd == 777' --buffer 8K -- \
  kernel_workload threads 50 mark 20000
ls /sys/kernel/tracing/instances >instances

here=$PWD
cd /dev/shm

record() { trace-cmd record -o "$1.dat" "${@:2}" >/dev/null 2>&1 && cp "$1.dat" "$here"; }
record everything -e all -F sh -c 'ls / >listing; sleep 0.01'
record functions -p function -l 'vfs_*' -l '__x64_sys_*' --func-stack -F cat /etc/passwd
echo 'p:opening do_sys_openat2 name=+0(%si):ustring flags=+0(%dx):x32 from=$stack0:symbol' \
  >/sys/kernel/tracing/kprobe_events
record probes --date --file-version 6 -e opening -B other -e sched cat /etc/passwd

cd "$here"
export WEFT_SESSIONS=/dev/shm
# The workload must not stop the recorder before that has said that it is ready.
mkfifo /dev/shm/go
weft start tail -o tail -e sys_enter_lseek --context perf:thread:page-faults --buffer 8K -- \
  sh -c ': </dev/shm/go; exec "$@"' sh kernel_workload idle-thread 0 signal-recorder 19 mark 3000 sleep 600000 2>tail_start
: >/dev/shm/go
workload=$(grep -oP 'is process \K\d+' tail_start)
until grep -q '^230 ' "/proc/$workload/syscall"; do sleep 0.1; done
kill -CONT "$(cut -d ' ' -f 4 "/proc/$workload/stat")"
weft stop tail
kill "$workload"

plug() { echo "$1" >/sys/devices/system/cpu/cpu1/online; }
plug 0
echo 1 >/sys/kernel/tracing/options/block
marks=(--no-tracepoints -e sys_enter_lseek --filter 'fd == 777' --buffer 256K)
weft start cpus -o cpus -a "${marks[@]}" --channel stacks "${marks[@]}" --context callstack-kernel
recorder=$(weft status cpus | grep -oP 'recorder \K\d+')
for _ in $(seq 300); do grep -q '^271 ' "/proc/$recorder/syscall" && touch has_slept && break; sleep 0.1; done
kernel_workload mark 3
plug 1
taskset -c 1 kernel_workload mark 10
weft stop cpus 2>late_cpu
weft record -o replugged -a "${marks[@]}" --context callstack-kernel 2>replugged_cpu &
until [ -e replugged ]; do sleep 0.1; done
plug 0; plug 1
kill $!; wait $!
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    in_guest(SCRIPT, folder)
    return folder


def test_doctor_finds_what_this_kernel_has(results):
    findings = json.loads((results / "doctor.json").read_text())
    assert "CONFIG_BPF_SYSCALL" in findings.pop("bpf")["remedy"]
    assert all(finding["available"] for finding in findings.values()), findings


def test_user_events_that_are_registered_after_the_start(results):
    assert [event["message"] for event in events(results / "late")] == [f"number={n}" for n in range(5, 10)]


def test_nothing_goes_uncounted_or_is_left_behind(results):
    summary = info(results / "threads")
    assert summary["events"] + summary["lost"] == 20100
    assert (results / "instances").read_text() == ""


def test_the_last_losses_are_counted_with_counters_and_living_threads(results):
    summary = info(results / "tail")
    assert summary["events"] < 3000 <= summary["events"] + summary["lost"]


def test_a_cpu_that_is_offline_is_recorded_once_it_comes_or_is_named(results):
    assert (results / "has_slept").exists()
    has_stack = Counter("callstack_kernel" in event["context"] for event in events(results / "cpus"))
    assert has_stack == {False: 13, True: 3}
    assert all("CPU 1 came online" in (results / name).read_text() for name in ("late_cpu", "replugged_cpu"))


@pytest.mark.parametrize("name", ["everything", "functions", "probes"])
def test_trace_cmds_recordings_read_as_it_reads_them(results, name):
    check_fields(results / f"{name}.dat")
    check_messages(results / f"{name}.dat")
