"""CPU quotas, memory reclaim and interrupts. The kernel's own counters and stacks are the oracle."""

import contextlib
import json
import os
import re
import sys
import time
from pathlib import Path

import pytest
from explain_support import FAVOURED, ORDINARY, explain, explain_recorder
from harness import events, in_guest, program, require_tool, run, weft
from kernel_support import require_namespaces
from omitted_switches import needs_every_switch
from service_support import cgroup_below, controller_folder, move, recording
from tracepoint_support import started, wait_until

SERVICE = program("limited_service")
MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
ON_ONE_CPU = ["taskset", "-c", CPUS[-1]]


@pytest.fixture(params=["bpf", "fallback"])
def recorder(request):
    return explain_recorder(request.param)


@contextlib.contextmanager
def quota(ms=10, period_ms=100, is_heavy=True):
    """A heavy cgroup reaches its quota on a loaded machine too."""
    with cgroup_below(controller_folder("cpu")) as folder:
        if (folder / "cpu.max").exists():
            settings = {"max": f"{ms * 1000} {period_ms * 1000}", "weight": 10_000 if is_heavy else 100}
        else:
            settings = {
                "cfs_period_us": period_ms * 1000,
                "cfs_quota_us": ms * 1000,
                "shares": 100_000 if is_heavy else 1024,
            }
        for name, value in settings.items():
            (folder / f"cpu.{name}").write_text(str(value))
        yield folder


def kernels_throttled_ns(statistics):
    name, value = re.search(r"throttled_(time|usec) (\d+)", statistics).groups()
    return int(value) * (1000 if name == "usec" else 1)


def throttled_in(folder):
    return kernels_throttled_ns((folder / "cpu.stat").read_text())


def bystander():
    """It keeps the service's CPU busy, for a minute at most."""
    return started(*ON_ONE_CPU, sys.executable, "-c", "import signal\nsignal.alarm(60)\nwhile True: pass")


def time_of(holder, cause):
    return sum(part["ns"] for part in holder["parts"] if part["cause"] == cause)


def only_span(*arguments):
    (span,) = explain(*arguments)["spans"]
    return span


def check_throttled(holder, name, expected_ns=None, limit=(10 * MS, 100 * MS)):
    (part,) = [part for part in holder["parts"] if part["cause"] == "throttled"]
    assert part["state"] == "runnable" and "preempted_by" not in part
    assert part["cgroup"].endswith(name) and (part["quota_ns"], part["period_ns"]) == limit
    if expected_ns is None:
        assert part["ns"] > 80 * MS
    else:
        # A release that a starved recorder could not place in time is of no known holder.
        assert part["ns"] <= expected_ns * 1.05 and part["ns"] >= expected_ns * 0.4
        assert part["ns"] + time_of(holder, "runnable") >= expected_ns * 0.9
    return part


def serve(recorder, *scene, cgroup=None, prefix=(), options=()):
    """Without BPF, the recorder has to be punctual to see when a quota is refilled."""
    environment = {"CGROUP": str(cgroup)} if cgroup else {}
    command = [*ORDINARY, *prefix, SERVICE, *scene]
    run(*FAVOURED, *recorder, "record", "--explain", *options, "--", *command, env=environment)


def kernels_span_total():
    """By how much the kernel's total grew during the span, as the service read it."""
    before, after = Path("cpu.stat").read_text().split("nr_periods")[1:]
    return kernels_throttled_ns(after) - kernels_throttled_ns(before)


@needs_every_switch
def test_a_quota_is_not_blamed_on_the_bystander_that_had_the_cpu(recorder):
    with quota() as folder, bystander():
        serve(recorder, "compute", 45, cgroup=folder, prefix=ON_ONE_CPU)
        span = only_span()
        check_throttled(span, "/" + folder.name, kernels_span_total())
    text = weft("explain").stdout
    assert re.search(
        rf"throttled +\S+ ms by the CPU quota of cgroup \S*/{folder.name}, 10.0 ms in each 100.0 ms", text
    )
    weft("view", "--no-open", "-o", "page.html")
    assert "throttled by a CPU quota for" in Path("page.html").read_text()
    weft("convert", "weft.trace", "-o", "copy.dat")
    assert time_of(only_span("copy.dat"), "throttled") == time_of(span, "throttled")


@needs_every_switch
def test_a_quota_is_not_blamed_on_a_bystander_if_the_recorder_was_held_up(recorder):
    held_up = ["sh", "-c", 'kill -STOP $PPID; "$0" "$@"; kill -CONT $PPID']
    with quota() as folder, bystander():
        serve(recorder, "compute", 45, cgroup=folder, prefix=[*held_up, *ON_ONE_CPU])
    span = only_span()
    assert time_of(span, "throttled") + time_of(span, "runnable") > 4 * time_of(span, "preempted")


@needs_every_switch
def test_a_quota_is_named_when_only_slow_spans_are_kept(recorder):
    with quota() as folder:
        serve(
            recorder, "compute", 45, cgroup=folder, prefix=ON_ONE_CPU, options=["--keep-slower-than", "50ms"]
        )
        check_throttled(only_span(), "/" + folder.name, kernels_span_total())


@needs_every_switch
def test_preemption_below_the_quota_is_not_throttling(recorder):
    with quota(ms=150, is_heavy=False) as folder, bystander() as rival:
        # In one cgroup the two have equal weights, whatever else runs. One CPU cannot use up the quota.
        wait_until(lambda: os.sched_getaffinity(rival.pid) == {CPUS[-1]})
        move(rival.pid, folder)
        serve(recorder, "compute", 80, cgroup=folder, prefix=ON_ONE_CPU)
        assert throttled_in(folder) == 0
    span = only_span()
    assert time_of(span, "throttled") == 0 and time_of(span, "runnable") < 10 * MS
    assert sum(part["ns"] for part in span["parts"] if "preempted_by" in part) > 40 * MS


@pytest.mark.parametrize("scene", [("threads", 25), ("nap",)])
@needs_every_switch
def test_a_quota_above_that_other_threads_use_up(recorder, scene):
    with quota() as folder, bystander():
        (folder / "inner").mkdir()
        # On a CPU of its own, a thread that hardly runs would get by on what is left of that CPU's share.
        serve(recorder, *scene, cgroup=folder / "inner", prefix=ON_ONE_CPU if scene == ("nap",) else ())
    span = only_span()
    part = check_throttled(span, "/" + folder.name)
    assert part["ns"] > time_of(span, "preempted")


@needs_every_switch
def test_a_short_period(recorder):
    with quota(ms=2, period_ms=10) as folder:
        serve(recorder, "compute", 60, cgroup=folder, prefix=ON_ONE_CPU)
        check_throttled(only_span(), "/" + folder.name, kernels_span_total(), (2 * MS, 10 * MS))


@needs_every_switch
def test_the_holder_of_a_lock_is_throttled(recorder):
    with quota() as folder:
        if not (folder / "tasks").exists():
            pytest.skip("only cgroup v1 puts one thread of a process in another domain")
        serve(recorder, "holder", folder)
    (lock, *_) = only_span()["parts"]
    assert (lock["cause"], lock["variable"]) == ("lock", "table_lock")
    check_throttled(lock["waker"], "/" + folder.name)
    assert re.search(
        r"released by .*, which was throttled for \S+ ms by the CPU quota", weft("explain").stdout
    )


@contextlib.contextmanager
def attached(recorder, option, folder, ms):
    """A service in that cgroup, which computes once it is given a line."""
    environment = os.environ | {"WAITS_FOR_ORDER": "1"}
    with started(*ON_ONE_CPU, SERVICE, "compute", ms, env=environment) as service, bystander():
        wait_until(lambda: Path(f"/proc/{service.pid}/syscall").read_text().startswith("0 0x0 "))
        move(service.pid, folder)
        target = service.pid if option == "-p" else folder
        with recording(
            "--explain", option, target, "--probe", f"{SERVICE}:compute", prefix=[*FAVOURED, *recorder[:-1]]
        ):
            yield service
        # A throttled process cannot even die.
        if service.poll() is None:
            move(service.pid, folder.parent)


@pytest.mark.parametrize("option", ["-p", "--cgroup"])
@needs_every_switch
def test_a_service_that_already_runs(recorder, option):
    with quota() as folder, attached(recorder, option, folder, 35) as service:
        service.communicate("\n")
    check_throttled(only_span("--span", "compute"), "/" + folder.name)


@needs_every_switch
def test_a_wait_that_the_trace_ends_in_is_not_blamed_either(recorder):
    with quota(ms=20, period_ms=1000) as folder, attached(recorder, "-p", folder, 1000) as service:
        print(file=service.stdin, flush=True)
        time.sleep(0.4)
    span = only_span("--span", "compute")
    assert span["unfinished"] and time_of(span, "preempted") < span["duration_ns"] / 4
    assert time_of(span, "throttled") > 100 * MS or len(recorder) > 1


@pytest.mark.parametrize("is_above", [False, True])
@needs_every_switch
def test_a_container_sees_its_own_cgroup_as_the_root(recorder, is_above):
    require_namespaces()
    with quota(ms=30) as folder, bystander():
        (folder / "inner").mkdir()
        is_v2 = (folder / "cpu.max").exists()
        if is_v2:
            (folder / "cgroup.subtree_control").write_text("+cpu")
        point = run("findmnt", "-no", "TARGET", "-T", folder).stdout.strip()
        options = run("findmnt", "-no", "FS-OPTIONS", "-T", folder).stdout.strip()
        mount = f"umount {point} && mount -t {'cgroup2' if is_v2 else 'cgroup'} -o {options} none {point}"
        enter = f'echo $$ >{folder / "inner" if is_above else folder}/cgroup.procs && exec "$@"'
        container = [
            "sh",
            "-c",
            enter,
            "-",
            "unshare",
            "-Cmpf",
            "--mount-proc",
            "sh",
            "-c",
            f'{mount} && exec "$@"',
            "-",
        ]
        serve([*container, *recorder], "compute", 100, prefix=ON_ONE_CPU)
        sees_above = len(recorder) == 1
        if is_above and not sees_above and not (folder / "cpu.stat.local").exists():
            pytest.skip("before Linux 6.6, nothing in a container tells of a quota above it")
    span = only_span()
    (part,) = [part for part in span["parts"] if part["cause"] == "throttled"]
    assert part["ns"] > 50 * MS
    if not is_above:
        assert (part["cgroup"], part["quota_ns"]) == ("/", 30 * MS)
    elif sees_above:
        assert part["cgroup"].endswith(folder.name)
    else:
        assert "cgroup" not in part and "outside this container" in weft("explain").stdout


def samples_through(*functions):
    """How many of the service's first thread's samples have one of these functions of the kernel's, and how many there are."""
    stacks = [
        {frame["symbol"] for frame in event["context"]["callstack_kernel"]}
        for event in events("-e", "cpu:sample")
        if event["tid"] == event["pid"] and "main" in json.dumps(event["context"]["callstack_user"])
    ]
    return sum(not stack.isdisjoint(functions) for stack in stacks), len(stacks)


def running_ns(span):
    return sum(part["ns"] for part in span["parts"] if part["state"] == "running")


def test_time_in_reclaim_is_apart_from_the_functions_own(recorder):
    if run("stat", "-fc", "%T", ".").stdout.strip() == "tmpfs":
        pytest.skip("a hole in a file on tmpfs takes no memory")
    with cgroup_below(controller_folder("memory")) as folder:
        limit = folder / "memory.max"
        (limit if limit.exists() else folder / "memory.limit_in_bytes").write_text("16M")
        serve(recorder, "scan", 512, cgroup=folder, prefix=FAVOURED)
    span = only_span()
    inside, count = samples_through("try_to_free_mem_cgroup_pages")
    (part,) = [part for part in span["parts"] if (part["cause"], part["state"]) == ("reclaim", "running")]
    assert part["function"] == "scan_file"
    assert part["ns"] / running_ns(span) == pytest.approx(inside / count, abs=0.1)
    assert re.search(r"reclaim +\S+ ms in scan_file", weft("explain", "--stacks").stdout)


def in_own_network(recorder, script=""):
    require_namespaces()
    require_tool("busybox")
    prepare = f"busybox ip link set lo up && mkdir sys && mount -t sysfs none sys && {script or 'true'}"
    return ["unshare", "-mn", "sh", "-c", f'{prepare} && exec "$@"', "-", *recorder]


def profiled_chains():
    """Each chain of calls in the CPU's profile, with its own time."""
    chains, chain = [], []
    for row in json.loads(weft("profile", "--tree", "--json").stdout)["tree"]:
        chain = [*chain[: row["depth"]], row["symbol"]]
        chains.append((chain, row["self"]))
    return chains


def test_interrupts_are_not_charged_to_the_function_that_they_hit(recorder):
    if len(CPUS) < 2 or not Path("/sys/class/net/lo/queues/rx-0/rps_cpus").exists():
        pytest.skip("steering packets to another CPU needs two of them, and CONFIG_RPS")
    steer = f"echo {1 << CPUS[0]:x} >sys/class/net/lo/queues/rx-0/rps_cpus"
    serve(in_own_network(recorder, steer), "interrupted", CPUS[0], CPUS[1], prefix=FAVOURED)
    span = only_span()
    inside, count = samples_through("handle_softirqs", "__do_softirq")
    assert inside > count / 15
    assert time_of(span, "interrupts") / running_ns(span) == pytest.approx(inside / count, abs=0.1)
    charged_ns = sum(function["ns"] for part in span["parts"] for function in part.get("functions", []))
    assert charged_ns <= running_ns(span) - time_of(span, "interrupts")
    assert "served interrupts, such as net_rx_action" in weft("explain", "--stacks").stdout
    assert "net_rx_action" in {part.get("handler") for each in explain()["spans"] for part in each["parts"]}
    stacks = [stack for stack, _ in profiled_chains() if "net_rx_action" in stack]
    assert any("[interrupts]" in stack for stack in stacks) and not any(
        "compute" in stack for stack in stacks
    )


def test_delivering_its_own_packet_is_a_threads_own_work(recorder):
    serve(in_own_network(recorder), "send", prefix=FAVOURED)
    span = only_span()
    inside, count = samples_through("net_rx_action")
    assert inside > count / 4 and time_of(span, "interrupts") < running_ns(span) / 8
    own = sum(
        weight for stack, weight in profiled_chains() if {"net_rx_action", "send_packets"} <= set(stack)
    )
    assert own > running_ns(span) / 5


@pytest.mark.guest
def test_cgroup_v2_on_linux_6_1():
    """That kernel takes a cgroup's whole queue off the CPU at once."""
    said = in_guest(
        """
        mount -t tmpfs none /run
        mkdir /run/groups
        mount -t cgroup2 none /run/groups
        echo +cpu +memory >/run/groups/cgroup.subtree_control
        mkdir -p /run/groups/{web/inner,roomy,small}
        echo 30000 300000 >/run/groups/web/cpu.max
        echo 900000 300000 >/run/groups/roomy/cpu.max
        echo 4M >/run/groups/small/memory.high
        record() { weft record --explain --sample 20 -o /dev/shm/$1-$source.trace -- taskset 1 limited_service "${@:2}"; }
        source=bpf
        CGROUP=/run/groups/small record fill fill 16
        taskset 1 timeout 600 sh -c 'while :; do :; done' &
        CGROUP=/run/groups/roomy record roomy compute 150
        for source in bpf fallback; do
          CGROUP=/run/groups/web/inner record compute compute 120
          CGROUP=/run/groups/web/inner record nap nap
          mount -t tmpfs none /sys/kernel/btf
        done
        kill $!
        cp -r /dev/shm/*.trace .
        echo tainted $(</proc/sys/kernel/tainted)""",
        kernel="debian",
    )
    assert "tainted 0" in said
    for source in ("bpf", "fallback"):
        for scene in ("compute", "nap"):
            span = only_span(f"{scene}-{source}.trace")
            # Under emulation the recorder can be held up for as long as the service lives.
            if source == "fallback" and time_of(span, "throttled") == 0:
                assert time_of(span, "runnable") > time_of(span, "preempted")
                continue
            part = check_throttled(span, "/web", limit=(30 * MS, 300 * MS))
            assert part["cgroup"] == "/web"
            assert part["ns"] + time_of(span, "runnable") > time_of(span, "preempted")
    roomy = only_span("roomy-bpf.trace")
    assert time_of(roomy, "throttled") == 0 and time_of(roomy, "preempted") > 50 * MS
    (first, *_) = only_span("fill-bpf.trace")["parts"]
    assert (first["state"], first["cause"], first["function"]) == ("blocked", "reclaim", "fill_memory")
