"""Real perf.data files, against what `perf script` says of them."""

import json
import os
import re
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from harness import WEFT, events, in_guest, require_tool, run, weft
from tracepoint_support import needs_root

IMPORTS = Path(os.environ.get("WEFT_CORPUS", "/nonexistent")).parent / "imports/perfdata"
# Each round touches a new page, so that sampling page faults takes no time and always hits `touch`.
PROGRAM = r"""
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char* pages(int count) { return mmap(0, count * 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
__attribute__((noipa)) void touch(volatile char* page) { *page = 1; }
__attribute__((noipa)) void* work(void* unused) {
  char* memory = pages(20);
  for (int page = 0; page < 20; ++page) touch(memory + page * 4096);
  for (struct timespec used = {0}; used.tv_nsec < 20000000;) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return usleep(1000), unused;
}
int main(int count, char** words) {
  if (count > 1) {
    char *code = memcpy(pages(1), "\xc6\x07\x01\xc3", 4), path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE* map = fopen(path, "w");
    fprintf(map, "%lx 4 made_at_run_time\n", (long)code);
    return ((void (*)(char*))code)(pages(1)), puts(path), 0;
  }
  pthread_t thread;
  if (fork() == 0) return work(0), 0;
  pthread_create(&thread, 0, work, 0);
  work(0);
  return pthread_join(thread, 0), wait(0), 0;
}
"""
FAULTS = ["-e", "page-faults:u", "-c", "1"]
DWARF = [*FAULTS, "--call-graph", "dwarf,1024", *["-m", "4M"] * (os.geteuid() == 0)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    require_tool("perf")
    path = tmp_path_factory.mktemp("perfdata") / "subject"
    run("gcc", "-O1", "-fomit-frame-pointer", "-pthread", "-xc", "-", "-o", path, input=PROGRAM)
    if run("perf", "stat", *FAULTS[:2], "true", status=None).returncode != 0:
        pytest.skip("this user may not use perf")
    return path


@pytest.fixture
def subject(built, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    return shutil.copy(built, Path.cwd())


def record(*options, command=("./subject",), caches=False):
    options += ("--no-bpf-event", "-o", "perf.data", *["-N"] * (not caches))
    return run("perf", "record", *options, "--", *command)


def perf_samples(path, more="period,"):
    """Each sample's thread, CPU, time, period and addresses."""
    has_cpu = "CPU" in run("perf", "evlist", "-v", "-i", path).stdout
    fields = f"comm,pid,tid,time,{more}ip" + ",cpu" * has_cpu
    text = run("perf", "script", "-f", "--ns", "--no-inline", "-F", fields, "-i", path).stdout
    pattern = (
        r"^ *(.*?) +(-?\d+)/(-?\d+) +(?:\[(\d+)\])? *(\d+\.\d{9}): +(\d+) ([ 0-9a-f]*(?:\n\t +\w+|\n\t\w+)*)"
    )
    return [
        (int(Decimal(time) * 10**9), None if comm[0] == ":" else comm, int(pid), int(tid), cpu and int(cpu))
        + (int(period), [int(address, 16) for address in addresses.split()])
        for comm, pid, tid, cpu, time, period, addresses in re.findall(pattern, text, re.M)
    ]


def frames(event):
    context = event.get("context", {})
    return [frame for name in ("callstack_kernel", "callstack_user") for frame in context.get(name, [])]


def check_against_perf(path):
    ours = [event for event in events(path, "--strict") if "ip" in event["fields"]]
    theirs = perf_samples(path)
    assert len(ours) == len(theirs) > 0
    assert [event["ts"] for event in ours] == sorted(event["ts"] for event in ours)
    # perf does not sort the oldest files, which have no marks of rounds. Two threads' samples of one time have no order.
    theirs.sort(key=lambda each: (each[0], max(each[3], 0)))
    in_order = sorted(ours, key=lambda event: (event["ts"], event["tid"] or 0))
    for event, (*head, period, addresses) in zip(in_order, theirs, strict=True):
        cpu = "" if event["cpu"] is None else event["cpu"]
        assert [event["ts"], event["comm"] or None, event["pid"] or 0, event["tid"] or 0, cpu] == [
            0 if value == -1 else value for value in head
        ]
        assert event["fields"].get("period", event["fields"].get("period_ns")) == period
        # In a call chain, perf gives a program's addresses as offsets in its file.
        own = [int(frame["ip"], 16) for frame in frames(event)] or [event["fields"]["ip"]]
        assert [address % 4096 for address in own] == [address % 4096 for address in addresses]
    return ours


def stacks_in_touch(*arguments):
    stacks = [[frame["symbol"] for frame in frames(event)] for event in events(*arguments)]
    return [stack for stack in stacks if stack[:1] == ["touch"]]


def check_unwound(*arguments):
    stacks = stacks_in_touch(*arguments)
    assert len(stacks) == 60 and all(stack[1] == "work" for stack in stacks)
    assert sum(stack[2] == "main" and stack[-1] == "_start" for stack in stacks) == 40


@pytest.mark.skipif(not IMPORTS.is_dir(), reason="there is no folder imports/perfdata beside WEFT_CORPUS")
@pytest.mark.parametrize("path", sorted(IMPORTS.glob("*")), ids=lambda path: path.name)
def test_public_files(path):
    require_tool("perf")
    check_against_perf(path)


@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock:u -g",
        "-e task-clock:u,page-faults:u --sample-cpu -k mono -d",
        "-e {page-faults:u,minor-faults:u} -c 1 -z -W --intr-regs=ax --phys-data --code-page-size",
        "-e page-faults:u -c 1 --threads",
        "-e page-faults:u -c 1 --threads -z --buildid-mmap",
    ],
)
def test_samples_are_as_perf_has_them(subject, options):
    if os.geteuid() != 0:
        options = options.replace("--phys-data", "")
    record(*options.split())
    check_against_perf("perf.data")


@pytest.mark.parametrize("options", [[], ["-z"], ["-B"]])
def test_copies_of_stacks_are_unwound(subject, options):
    record(*DWARF, *options)
    check_unwound("perf.data")
    theirs = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout.split("\n\n")
    theirs = [stack.split()[1::2] for stack in theirs if stack.split()[1:2] == ["touch"]]
    assert [(len(each), each[:2]) for each in stacks_in_touch("perf.data")] == [
        (len(each), each[:2]) for each in theirs
    ]


def test_a_group_is_read_with_each_sample_of_its_leader(subject):
    record("-e", "{page-faults:u,task-clock:u}:S", "-c", "3", command=["true"])
    text = run("perf", "script", "-i", "perf.data", "-F", "event,period").stdout
    found = [event["fields"] for event in events("perf.data")]
    for field, name in (("period", "page-faults"), ("task_clock", "task-clock")):
        theirs = [int(count) for count in re.findall(rf"(\d+) +{name}", text)]
        assert [fields[field] for fields in found if fields[field]] == theirs != []


def test_a_rebuilt_program_is_named_from_perfs_cache_or_the_users_folder_or_not_at_all(subject, built):
    record(*DWARF, caches=True)
    run("gcc", "-pthread", "-xc", "-", "-o", subject, input=PROGRAM)
    check_unwound("perf.data")
    os.rename(".debug", "cache")
    assert stacks_in_touch("perf.data") == []
    assert "the file has changed" in weft("profile", "perf.data").stderr
    check_unwound("perf.data", "--symbols", "cache")
    check_unwound("perf.data", "--symbols", built.parent)
    weft("convert", "perf.data", "--symbols", built.parent, "-o", "out.ctf")
    check_unwound("out.ctf", "--symbols", built.parent)


def test_without_build_ids_only_an_unchanged_program_gives_names(subject, built):
    with open("piped", "wb") as output:
        command = ["perf", "record", "--no-bpf-event", *DWARF, "-o", "-", "./subject"]
        subprocess.run(command, stdout=output, check=True, timeout=120)
    check_unwound("piped")
    # As a later `perf record` does, for its cache.
    os.link(subject, "cached")
    check_unwound("piped")
    os.utime("piped", ns=(0, os.stat(subject).st_mtime_ns - 1))
    assert stacks_in_touch("piped") == []
    os.remove("cached")
    os.utime("piped", ns=(0, os.stat(subject).st_ctime_ns - 1))
    assert stacks_in_touch("piped") == []
    check_unwound("piped", "--symbols", built.parent)


@pytest.mark.parametrize("options", [[], ["--threads"]])
def test_an_unfinished_recording_gives_its_samples_with_names(subject, options):
    record(*DWARF, *options)
    path = Path("perf.data/data" if options else "perf.data")
    data = path.read_bytes()
    begin, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
    path.write_bytes(data[:48] + bytes(8) + data[56 : begin + size])
    check_unwound("perf.data")
    assert "the recording was cut short" in weft("info", "--strict", "perf.data", status=1).stderr


def test_code_made_at_run_time_is_named_from_its_map(subject):
    path = record(*FAULTS, command=["./subject", "jit"]).stdout.strip()
    try:
        assert "made_at_run_time" in weft("profile", "perf.data").stdout
    finally:
        moved = shutil.move(path, ".")
    assert "made_at_run_time" in weft("profile", "perf.data").stdout
    os.remove(moved)
    assert "made_at_run_time" not in weft("profile", "perf.data").stdout


def test_switches_give_each_threads_time(subject):
    record(*FAULTS, "--switch-events", "--sample-cpu")
    text = run("perf", "script", "-i", "perf.data", "--ns", "--show-switch-events", "-F", "tid,time").stdout
    theirs = re.findall(r"(\d+) +(\d+)\.(\d{9}): PERF_RECORD_SWITCH (IN|OUT) *(preempt)?", text)
    ours = [event for event in events("-e", "cpu:switch", "perf.data") if not event["fields"]["has_ended"]]
    assert [
        (each["tid"], each["ts"], each["fields"]["is_out"], each["fields"]["is_preempted"]) for each in ours
    ] == [
        (int(tid), int(seconds + rest), way == "OUT", bool(preempted))
        for tid, seconds, rest, way, preempted in theirs
    ]
    threads = json.loads(weft("explain", "--json", "perf.data").stdout)["threads"]
    assert {thread["tid"] for thread in threads} == {event["tid"] for event in ours}


def test_every_command_reads_it(subject):
    record("-e", "cpu-clock:u", "--call-graph", "dwarf", "--switch-events", "--sample-cpu")
    wanted = weft("profile", "--json", "perf.data").stdout
    for name in ("out.ctf", "out.dat"):
        weft("convert", "perf.data", "-o", name)
        assert weft("profile", "--json", name).stdout == wanted
    for name in ("out.pftrace", "out.folded"):
        weft("convert", "perf.data", "-o", name)
        assert b"work" in Path(name).read_bytes()
    run(WEFT, "view", "perf.data", "-o", "page.html")
    assert Path("page.html").stat().st_size > 0


@pytest.mark.guest
def test_a_whole_systems_scheduler_and_kernel_stacks():
    require_tool("perf")
    in_guest(
        r"""here=$PWD
        cd /dev/shm
        export HOME=$PWD
        perf sched record --no-bpf-event -g -N -m 8M -- sh -c 'for n in 1 2 3; do sleep 0.02 & done; wait' >/dev/null 2>&1
        perf script --ns -G -F tid,cpu,time,event,trace >script
        perf data convert --to-ctf perf.ctf >/dev/null 2>&1
        cp -r perf.data perf.ctf script /proc/kallsyms "$here"
        """
    )
    theirs = re.findall(r"\[(\d+)\] +(\d+)\.(\d{9}): +(\w+:\w+): (.*)", Path("script").read_text())
    found = events("perf.data", "--strict", "--symbols", "kallsyms")
    assert [(event["cpu"], event["ts"], event["event"]) for event in found] == [
        (int(cpu), int(seconds + rest), name) for cpu, seconds, rest, name, _ in theirs
    ]
    for event, (*_, message) in zip(found, theirs, strict=True):
        named = dict(re.findall(r"(\w*pid|\w*prio|runtime)=(-?\d+)", message))
        if "child_pid" in named:
            named["parent_pid"] = named.pop("pid")
        assert {name: str(event["fields"][name]) for name in named} == named
    switches = [event for event in found if event["event"] == "sched:sched_switch"]
    assert switches and all("__schedule" in [frame["symbol"] for frame in frames(each)] for each in switches)

    def states(path):
        threads = json.loads(weft("explain", "--json", path).stdout)["threads"]
        return {each["tid"]: each["running_ns"] for each in threads if each["comm"] == "sleep"}

    assert states("perf.data") == states("perf.ctf") and len(states("perf.data")) == 3


def test_a_clock_with_a_frequency_and_no_period_gives_true_times(subject):
    record("-F", "1000", "--no-period", "-e", "cpu-clock:u")
    assert {sample["fields"]["period_ns"] for sample in events("perf.data", "-e", "cpu:sample")} == {
        1_000_000
    }


@needs_root
@pytest.mark.parametrize(("option", "is_whole"), [("-F1000", False), ("-c1000000", True)])
def test_switches_beside_samples_are_analysed_only_if_all_are_there(subject, option, is_whole):
    record(option, "-e", "cpu-clock", "-e", "sched:sched_switch")
    result = weft("explain", "--json", "perf.data", status=None)
    assert ("only a sample" not in result.stderr, "running_ns" in result.stdout) == (is_whole, is_whole)
