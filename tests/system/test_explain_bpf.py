"""What is particular to --explain through BPF. The kernel's own events, through tracefs, are the oracle."""

import ctypes
import json
import os
import re
import signal
import struct
import sys
from collections import Counter
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder, names, part_in
from harness import WEFT, events, in_guest, info, program, require_tool, run, weft
from kernel_support import require, require_namespaces
from omitted_switches import needs_every_switch, record_with_every_sleep
from service_support import cgroup, move, recording
from tracepoint_support import AS_NOBODY, needs_root, public_folder, started, wait_until

SERVICE = program("waiting_service")
KERNELS_OWN = ["-e", "sched:sched_switch", "-e", "sched:sched_waking"]
HARD_INTERRUPT, SOFT_INTERRUPT = 0x08, 0x10


@pytest.fixture(autouse=True)
def bpf(request):
    if not request.node.get_closest_marker("guest"):
        require("bpf")


def spans_by_scene(*arguments):
    return {span["fields"]["scene"]: span for span in explain("--top", 100, *arguments)["spans"]}


def by_source(name, *arguments):
    """The events of that name from BPF, and those from tracefs."""
    found = events("-e", name, *arguments)
    return [
        [event for event in found if ("common_preempt_count" in event["context"]) == is_kernels]
        for is_kernels in (False, True)
    ]


def order(service):
    print(file=service.stdin, flush=True)
    assert service.stdout.readline() == "ready\n"


def test_the_doctor_says_which_source_is_in_use_and_why():
    assert "--explain records through BPF" in weft("doctor").stdout
    finding = json.loads(run(*explain_recorder("fallback"), "doctor", "--json").stdout)["bpf"]
    assert not finding["available"] and "CONFIG_DEBUG_INFO_BTF" in finding["remedy"]
    assert re.search("no BTF.*perf and tracefs", finding["detail"])


@needs_root
def test_the_doctor_tells_an_ordinary_user_how_to_get_it():
    with public_folder() as folder:
        finding = json.loads(run("./weft", "doctor", "--json", cwd=folder, **AS_NOBODY).stdout)["bpf"]
    assert (finding["available"], finding["remedy"]) == (False, "run weft with sudo")


def test_switches_and_wakeups_are_the_kernels_own():
    require("tracefs")
    causes = ["lock", "pipe", "sleep", "disk", "preemption"]
    weft("record", "--explain", *KERNELS_OWN, "--", program("planted_service"), *causes)
    recorded = {thread["tid"] for thread in explain()["threads"]}
    assert len(recorded) >= 4

    def switch(event):
        fields = event["fields"]
        own = (fields["prev_prio"], fields["prev_state"]) if fields["prev_pid"] in recorded else ()
        return (
            event["cpu"],
            event["tid"],
            *(fields[key] for key in ("prev_comm", "next_comm", "next_pid")),
            own,
        )

    def wakeup(event):
        context = event["context"]["common_flags"] & (HARD_INTERRUPT | SOFT_INTERRUPT)
        return event["cpu"], event["tid"], context, event["fields"]["pid"], event["fields"]["comm"]

    # tracefs starts a little earlier in the exec, and the program's last switch can fall between the two stops.
    first, *_, last = events("-e", "svc:*")
    within = ["--begin", f"{first['ts']}ns", "--end", f"{last['ts']}ns"]
    ours, kernels = by_source("sched:sched_switch", *within)
    assert Counter(map(switch, ours)) == Counter(map(switch, kernels)) and len(ours) > 50
    ours, kernels = by_source("sched:sched_waking", *within)
    kernels = [event for event in kernels if event["fields"]["pid"] in recorded]
    assert Counter(map(wakeup, ours)) == Counter(map(wakeup, kernels))
    assert {0, HARD_INTERRUPT} <= {wakeup(event)[2] for event in ours}


def test_many_short_waits_get_their_places_from_few_stacks():
    rounds = 20_000
    weft("record", "--explain", "--buffer", "32M", "--", SERVICE, "chatter", rounds)
    span = spans_by_scene()["chatter"]
    waits = [part for part in span["parts"] if part["state"] == "blocked"]
    assert sum(part["count"] for part in waits) > rounds
    for function in ("ask_price", "ask_stock"):
        part = part_in(span, function)
        assert (part["cause"], part["syscall"], part["waker"]["comm"]) == ("pipe", "read", "echo")
        assert part["waker"]["function"] == "echo"
        assert part["count"] == pytest.approx(rounds, rel=0.25)
    summary = info()
    assert summary["lost"] == 0 and len(events("-e", "stack:*")) < summary["events"] / 20


def test_losses_are_counted_exactly():
    require("tracefs")
    stalled = f"kill -STOP $PPID; {SERVICE} chatter 2000; kill -CONT $PPID; {SERVICE} chatter 10"
    oracle = ["--channel", "oracle", *KERNELS_OWN, "-e", "sched:sched_wakeup_new", "-e", "sched_process_exec"]
    weft("record", "--explain", "--buffer", "16K", *oracle, "--", "sh", "-c", stalled)
    first_ns = by_source("sched:sched_process_exec")[0][0]["ts"]
    ours, kernels = by_source("sched:*", "--begin", (first_ns + 1) / 1e9)
    recorded = {event["tid"] for event in kernels if event["event"] == "sched:sched_process_exec"}
    recorded |= {event["fields"]["pid"] for event in kernels if event["event"] == "sched:sched_wakeup_new"}
    recorded.add(events("-e", "sched:sched_process_exec")[0]["tid"])
    due = [event for event in kernels if "waking" not in event["event"] or event["fields"]["pid"] in recorded]
    # The two sources' copies of the first exec can lie on either side of its time, and a shell's last
    # switch on either side of the stop.
    assert abs(len(ours) + info()["lost"] - len(due)) <= 2 < len(due) - len(ours)
    # The ring has had room for the first few of the span's waits. What follows must be unknown.
    span = min(explain()["spans"], key=lambda span: span["begin_ns"])
    (unknown,) = (part for part in span["parts"] if part["state"] == "unknown")
    lost_ns = min(loss["begin_ns"] for loss in info()["losses"] if loss["end_ns"] > span["begin_ns"])
    assert unknown["ns"] >= span["begin_ns"] + span["duration_ns"] - max(lost_ns, span["begin_ns"]) > 0


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    require("bpf")
    folder = tmp_path_factory.mktemp("objects") / "a \x1b[31m folder"
    folder.mkdir()
    command = ["record", "--explain", "--", SERVICE, "objects", folder]
    return folder, record_with_every_sleep(lambda: weft(*command, cwd=folder), folder).stdout.split()


def check_objects(trace, folder, ports):
    spans = spans_by_scene(trace)

    def named(scene, function):
        part = part_in(spans[scene], function)
        return part.get("file"), part.get("peer")

    assert named("open", "open_orders") == ("orders.fifo", None)
    assert named("fifo", "await_reply") == (f"{folder}/orders.fifo", None)
    assert named("flock", "lock_ledger") == (f"{folder}/ledger", None)
    assert named("unix", "await_reply") == (None, "backend.socket")
    assert named("ipv4", "await_reply") == named("poll", "poll_reply") == (None, f"127.0.0.1:{ports[0]}")
    if len(ports) > 1:
        assert named("ipv6", "await_reply") == (None, f"[::1]:{ports[1]}")


def test_a_wait_names_its_file_or_its_peer(objects):
    folder, ports = objects
    check_objects(folder / "weft.trace", folder, ports)
    text = weft("explain", folder / "weft.trace").stdout
    assert f"in read, with 127.0.0.1:{ports[0]}" in text
    assert re.search("in flock, on /.*folder/ledger", text) and "\x1b" not in text


def test_a_page_fault_names_the_file_that_is_mapped():
    """In a system call only the file of its descriptor is known, which is not the one that is waited for."""
    require("bpf")
    if run("stat", "-f", "-c", "%T", ".").stdout.strip() == "tmpfs":
        pytest.skip("the tests' folder is on no disk")
    Path("index").write_bytes(b"x" * (8 << 20))
    weft("record", "--explain", "--", SERVICE, "mapped", "index")
    spans = spans_by_scene()

    def faults(scene):
        parts = [part for part in spans[scene]["parts"] if part["cause"] == "fault" and part["stack"]]
        return {(part["function"], part.get("file")) for part in parts}

    assert faults("scan") == {("scan_index", str(Path("index").resolve()))}
    assert faults("copy") == {("copy_index", None)}
    # On a fast disk most of the waits are too short to get a stack. They are page faults all the same.
    unplaced = [part for part in spans["scan"]["parts"] if not part["stack"] and "syscall" not in part]
    assert "kernel" not in {part["cause"] for part in unplaced}


@pytest.mark.parametrize("name", ["converted", "converted.dat"])
def test_a_conversion_explains_the_same(objects, name):
    trace = objects[0] / "weft.trace"
    weft("convert", "-o", name, trace)

    def outline(path):
        keys = ["state", "cause", "ns", "count", "syscall", "file", "peer", "function", "interrupt"]
        parts = [
            part for span in explain(path)["spans"] for part in span["parts"] if part["state"] != "running"
        ]
        return [[*map(part.get, keys), part.get("waker", {}).get("tid")] for part in parts]

    assert outline(name) == outline(trace)

    def threads(path):
        return [(event["pid"], event["tid"]) for event in events("-e", "sched:*", path)]

    assert threads(name) == threads(trace)


def test_other_tools_read_its_switches(objects):
    trace = objects[0] / "weft.trace"
    switches = events("-e", "sched:sched_switch", trace)
    pairs = Counter((str(each["fields"]["prev_pid"]), str(each["fields"]["next_pid"])) for each in switches)
    require_tool("babeltrace2")
    listing = run("babeltrace2", trace).stdout
    assert Counter(re.findall(r"sched_switch:.* prev_pid = (\d+),.* next_pid = (\d+),", listing)) == pairs
    require_tool("trace-cmd")
    weft("convert", "-o", "theirs.dat", trace)
    listing = run("trace-cmd", "report", "-N", "theirs.dat").stdout
    assert Counter(re.findall(r"sched_switch:.* prev_pid=(\d+) .* next_pid=(\d+) ", listing)) == pairs


def test_its_events_belong_to_their_threads(objects):
    trace = objects[0] / "weft.trace"
    pid = events("-e", "svc:*", trace)[0]["pid"]
    everything = events("-e", "sched:*", trace)
    own = events("-e", "sched:*", "--pid", pid, trace)
    assert own == [event for event in everything if event["pid"] == pid] != everything
    assert {event["comm"] for event in own} == {"waiting_service"}


@needs_every_switch
def test_no_stack_or_payload_reaches_the_disk():
    weft("record", "--explain", "--", SERVICE, "secret")
    assert part_in(spans_by_scene()["secret"], "back_off")["cause"] == "sleep"
    for path in filter(Path.is_file, Path("weft.trace").rglob("*")):
        assert b"hunter2" not in path.read_bytes(), path


def test_of_a_bystander_it_keeps_only_the_name_and_id():
    cpu = str(min(os.sched_getaffinity(0)))
    spinner = "import os\nprint(flush=True)\nfor _ in range(20_000_000): os.stat('/')"
    kinds = {"sched:sched_switch", "sched:sched_waking", "stack:interrupt"}
    with started("taskset", "-c", cpu, "nice", "-n", "3", sys.executable, "-c", spinner) as bystander:
        bystander.stdout.readline()
        # On a busy machine, others can have the CPU at every one of the program's wake-ups.
        for _ in range(20):
            weft(
                "record", "--explain", "--", "taskset", "-c", cpu, program("planted_service"), *["sleep"] * 5
            )
            its = [event for event in events() if event["tid"] == bystander.pid]
            if kinds <= {event["event"] for event in its}:
                break
    assert {event["event"] for event in its} == kinds
    for event in its:
        assert not {"syscall", "wait_site", "callstack_user"} & set(event["context"])
        if event["event"] == "sched:sched_switch":
            assert (event["fields"]["prev_prio"], event["fields"]["prev_state"]) == (140, 1)
        frames = [frame["symbol"] for frame in event["context"].get("callstack_kernel", [])]
        assert not any("stat" in name and "state" not in name or "syscall" in name for name in frames), frames


def loaded_programs(pid):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    return {int(number) for text in texts for number in re.findall(r"^prog_id:\s*(\d+)", text, re.M)}


def is_loaded(number):
    bpf_call, get_program_by_id = 321, 13
    attributes = struct.pack("III", number, 0, 0)
    descriptor = ctypes.CDLL(None).syscall(bpf_call, get_program_by_id, attributes, len(attributes))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


@needs_root
def test_a_killed_recorder_leaves_nothing_loaded():
    with started(SERVICE, "threads", 2) as service:
        service.stdout.readline()
        with started(WEFT, "record", "--explain", "-p", service.pid) as doomed:
            wait_until(Path("weft.trace").exists)
            doomed.send_signal(signal.SIGSTOP)
            programs = loaded_programs(doomed.pid)
            assert len(programs) > 5 and all(map(is_loaded, programs))
            doomed.kill()
        wait_until(lambda: not any(map(is_loaded, programs)), 30)
        order(service)


def off_cpu_functions(*arguments):
    profile = json.loads(weft("profile", "--off-cpu", "--json", *arguments).stdout)
    return {row["symbol"]: row["total"] for row in profile["functions"]}


def test_5000_threads_that_were_waiting_get_their_stacks_with_few_descriptors():
    with started(SERVICE, "threads", 5000) as service:
        service.stdout.readline()
        limited = ["sh", "-c", 'ulimit -n 1024 && exec "$0" "$@"', WEFT]
        said = run(*limited, "record", "--explain", "-p", service.pid, "--duration", "100ms").stderr
    assert "warning" not in said
    waiting = events("-e", "stack:waiting")
    idle = {event["tid"] for event in waiting if "wait_for_good" in str(event["context"]["callstack_user"])}
    assert len(idle) == 5000
    assert off_cpu_functions()["wait_for_good"] > 5000 * 50_000_000


@pytest.mark.parametrize(
    "prefix", [[], ["unshare", "-pf", "--mount-proc"], ["unshare", "-fT", "--monotonic", "-9"]]
)
@needs_every_switch
def test_a_wait_from_before_the_attach_and_one_that_outlasts_it(prefix):
    require_namespaces()
    script = f"""
        mkfifo orders said
        {SERVICE} threads 0 <orders >said &
        exec 3>orders 4<said
        read -r _ <&4
        export WEFT_SESSIONS=$(mktemp -d)
        trap 'rm -r "$WEFT_SESSIONS"' EXIT
        {WEFT} start it --explain -p $! -o weft.trace 3>&-
        echo >&3
        read -r _ <&4
        sleep 0.1
        {WEFT} stop"""
    run(*prefix, "sh", "-ec", script)
    assert part_in(spans_by_scene()["order"], "back_off")["interrupt"] == "timer"
    first, last = events("-e", "stack:waiting")
    for event in (first, last):
        assert "await_order" in [frame["symbol"] for frame in event["context"]["callstack_user"]]
        assert event["fields"]["file"] == os.path.abspath("orders")
    assert off_cpu_functions()["await_order"] > 50_000_000


@pytest.mark.parametrize("version", [1, 2])
@needs_every_switch
def test_a_process_is_recorded_only_while_it_is_in_the_cgroup(version):
    def await_moves(count):
        wait_until(lambda: Path("weft.trace/metadata").read_text().count("weft:cgroup") != 0)
        wait_until(lambda: len(events("-e", "weft:cgroup")) == count)

    with cgroup(version) as group, started(SERVICE, "threads", 3) as service:
        service.stdout.readline()
        (group / "inner").mkdir()
        with recording("--explain", "--no-tracepoints", "--cgroup", group):
            order(service)
            move(service.pid, group / "inner")
            await_moves(4)
            order(service)
            move(service.pid, group.parent)
            await_moves(8)
            order(service)
    sleeps = [event for event in events("-e", "stack:switch") if "back_off" in str(event["context"])]
    assert len([event for event in sleeps if event["fields"]["off_cpu_ns"] >= 20_000_000]) == 1
    moves = [event["ts"] for event in events("-e", "weft:cgroup")]
    threads = explain()["threads"]
    assert len(threads) == 4 and all(0 < thread["blocked_ns"] <= moves[-1] - moves[0] for thread in threads)


@needs_every_switch
def test_processes_that_live_a_moment_get_their_names():
    run("cp", SERVICE, "brief")
    weft(
        "record",
        "--explain",
        "--",
        "sh",
        "-c",
        "kill -STOP $PPID; ./brief secret; ./brief secret; kill -CONT $PPID",
    )
    check_named_spans(2)


def check_named_spans(count):
    spans = explain()["spans"]
    assert len(spans) == count and all("main" in names(part_in(span, "back_off")) for span in spans)


# A file that is changed in a container gets another inode in the upper layer, and keeps its own in the overlay.
OVERLAY = f"""
    mkdir layers && mount -t tmpfs none layers && cd layers && mkdir lower upper work merged
    cp {SERVICE} lower/service
    mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged
    chmod 700 merged/service && cd .."""


@needs_every_switch
def test_a_program_in_an_overlay_gets_its_names_and_its_path():
    require_namespaces()
    script = f"{OVERLAY}\n{WEFT} record --explain -- layers/merged/service secret\n{WEFT} explain"
    assert "in back_off" in run("unshare", "-m", "sh", "-ec", script).stdout
    assert os.path.abspath("layers/merged/service") in Path("weft.trace/weft/mappings/stacks").read_text()


@needs_every_switch
def test_a_containers_process_that_has_gone_gets_its_names_through_another():
    require_namespaces()
    inside = f"""
        mkdir own && mount -t tmpfs none own && cp {SERVICE} own/brief
        kill -STOP $1; own/brief secret; kill -CONT $1
        until [ -e read ]; do sleep 0.02; done"""
    command = ["sh", "-c", 'exec unshare -m sh -ec "$0" - $PPID', inside]
    with recording("--explain", "--", *command) as recorder:
        log = Path("weft.trace/weft/mappings/stacks")
        wait_until(lambda: log.exists() and "/own/brief" in log.read_text())
        Path("read").touch()
        recorder.wait()
    check_named_spans(1)


@pytest.mark.parametrize("source", ["bpf", "fallback"])
@pytest.mark.parametrize("upgrade", [["rm", "old"], ["install", "/bin/true", "old"]])
@needs_every_switch
def test_a_program_that_is_upgraded_during_the_recording_keeps_its_names(source, upgrade):
    run("cp", SERVICE, "old")
    with started(*explain_recorder(source), "record", "--explain", "--", "./old", "threads", 0) as recorder:
        recorder.stdout.readline()
        order(recorder)
        wait_until(lambda: "back_off" in weft("report", "--format", "jsonl", status=None).stdout)
        run(*upgrade)
        recorder.communicate()
    check_named_spans(1)


def test_a_wait_keeps_its_stack_when_max_size_drops_the_start():
    with (
        started(SERVICE, "threads", 2) as idle,
        started("sh", "-c", f"read _; {SERVICE} chatter 15000") as busy,
    ):
        idle.stdout.readline()
        with recording("--explain", "--max-size", "1M", "-p", f"{idle.pid},{busy.pid}"):
            busy.communicate("\n")
    waiting = [event for event in events("-e", "stack:waiting") if "wait_for_good" in str(event["context"])]
    assert info()["overwritten"] > 0 and len({event["tid"] for event in waiting}) == 2


@pytest.mark.parametrize(
    "bound", [["--max-size", "1M"], ["--overwrite", "--buffer", "256K"], ["--keep-slower-than", "1s"]]
)
def test_the_mappings_of_processes_go_with_their_events(bound):
    forks = "import os, time\nfor _ in range(1500): os.fork() or os._exit(time.sleep(0.0003) or 0); os.wait()"
    weft("record", "--explain", *bound, "--", sys.executable, "-S", "-c", forks)
    lines = [line for path in Path("weft.trace/weft/mappings").iterdir() for line in path.open()]
    stacks = [event.get("context", {}).get("callstack_user") for event in events()]
    pids = {int(line.split()[1]) for line in lines}
    assert 0 < len(pids) < 1300
    assert any(stacks) or "--keep-slower-than" in bound
    assert all("module" in stack[0] for stack in stacks if stack)


@needs_every_switch
def test_code_that_mprotect_has_made_gets_its_name():
    names_path = Path(weft("record", "--explain", "--", SERVICE, "made_code").stdout.strip())
    names_path.unlink()
    assert part_in(spans_by_scene()["made_code"], "made_sleep")["cause"] == "sleep"


@pytest.mark.guest
def test_on_linux_6_1():
    said = in_guest(
        """
        busybox ip link set lo up
        mount -t tmpfs none /run
        mkdir /dev/shm/objects /run/groups
        weft record --explain --sample 20 -o objects.trace -- waiting_service objects /dev/shm/objects >ports

        mount -t cgroup2 none /run/groups
        mkdir /run/groups/service
        export WEFT_SESSIONS=/dev/shm
        weft start group --explain --sample 20 --cgroup /run/groups/service --no-tracepoints -o /dev/shm/group.trace
        weft start all --explain --sample 20 -a -o /dev/shm/all.trace
        sh -c 'echo $$ >/run/groups/service/cgroup.procs; exec planted_service lock pestered sleep'
        weft stop all
        weft stop group
        cp -r /dev/shm/all.trace /dev/shm/group.trace .
        echo tainted $(</proc/sys/kernel/tainted)""",
        kernel="debian",
    )
    assert "tainted 0" in said
    check_objects("objects.trace", "/dev/shm/objects", Path("ports").read_text().split())
    spans = {span["fields"]["cause"]: span for span in explain("--top", 100, "all.trace")["spans"]}
    lock = part_in(spans["lock"], "lookup_cache")
    assert (lock["cause"], lock["waker"]["function"]) == ("lock", "release_cache")
    assert part_in(spans["sleep"], "back_off")["interrupt"] == "timer"
    assert any(event["context"]["by_signal"] for event in events("-e", "sched:sched_waking", "all.trace"))
    assert "back_off" in off_cpu_functions("group.trace")
    assert "weft" not in {thread["comm"] for thread in explain("group.trace")["threads"]}
