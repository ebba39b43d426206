"""Causes that are planted in a real program, which has no frame pointers.

A loaded machine adds waits of its own, so these look for the planted part among a span's, wherever it ranks.
"""

import collections
import contextlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from explain_support import FAVOURED, ORDINARY, explain, explain_recorder, names, part_in
from harness import WEFT, events, in_guest, info, program, run, skip_outside_ci, weft
from kernel_support import require, require_namespaces
from omitted_switches import needs_every_switch, omissions, record_with_every_sleep
from picture_support import page_data
from stack_support import require_kernel_events
from tracepoint_support import AS_NOBODY, needs_root, public_folder, started, wait_until

SERVICE = program("planted_service")
PLANTED_NS = 30_000_000
CAUSES = "lock pestered chain sleep pipe unix tcp disk faults cpu preemption condition epoll handoff timeout".split()

SERVER = r"""
import socket, time
open("/proc/self/comm", "w").write("backend")
local = socket.socket(socket.AF_UNIX)
local.bind("server.socket")
local.listen()
remote = socket.create_server(("127.0.0.1", 0))
print(remote.getsockname()[1], flush=True)
for listener in (local, remote):
    client, _ = listener.accept()
    pid = int(client.recv(100))
    while not open(f"/proc/{pid}/syscall").read().startswith("0 "):
        time.sleep(0.001)
    time.sleep(0.03)
    client.send(b"x")
input()
"""


class Planted:
    def __init__(self, trace, server_pid=None):
        self.trace, self.server_pid = trace, server_pid
        self.result = explain("--top", 1000, trace)

    def span(self, cause):
        return next(span for span in self.result["spans"] if span["fields"]["cause"] == cause)

    def text(self, cause):
        return weft("explain", "--stacks", "--filter", f'cause == "{cause}"', self.trace).stdout


@pytest.fixture(scope="module", params=["bpf", "fallback"])
def planted(tmp_path_factory, request):
    command = [*explain_recorder(request.param), "record", "--explain", "--", SERVICE, *CAUSES]
    folder = tmp_path_factory.mktemp("planted")

    def record():
        with started(sys.executable, "-c", SERVER, cwd=folder) as server:
            said = run(*command, cwd=folder, env={"SERVER_PORT": server.stdout.readline().strip()}).stderr
        assert said.endswith("next: weft explain\n")
        return server.pid

    return Planted(folder / "weft.trace", record_with_every_sleep(record, folder))


def check_lock(span):
    part = part_in(span, "lookup_cache")
    assert (part["cause"], part["syscall"], part["waker"]["comm"]) == ("lock", "futex", "refresher")
    assert part["ns"] >= PLANTED_NS
    assert {"handle_request", "main"} <= set(names(part))
    assert part["waker"]["function"] == "release_cache"
    assert part_in(part["waker"], "refresh_cache")["cause"] == "sleep"


def test_a_lock(planted):
    check_lock(planted.span("lock"))
    text = planted.text("lock")
    assert " in lookup_cache (planted_service.cpp:" in text
    assert "released by refresher [" in text


def test_a_lock_whose_wait_signals_interrupt(planted):
    part = part_in(planted.span("pestered"), "lookup_cache")
    assert (part["cause"], part["waker"]["comm"], "by_signal" in part) == ("lock", "refresher", False)
    assert part["count"] > 1


def test_a_wakers_hottest_function_gets_only_its_own_time(planted):
    waker = part_in(planted.span("pestered"), "lookup_cache")["waker"]
    running = next(part for part in waker["parts"] if part["cause"] == "cpu")
    # On a loaded machine the waker can have been preempted for longer than it ran.
    opening = r"released by refresher \[\d+\], which " + (
        "" if running is waker["parts"][0] else r"(?:.*\n +and )+"
    )
    said = re.search(
        opening + r"ran for (\S+) ms, (\S+) ms of it in burn \S+ from dedupe_tags", planted.text("pestered")
    )
    ran, hottest = map(float, said.groups())
    assert ran == pytest.approx(running["ns"] / 1e6, abs=0.1) and hottest < 0.9 * ran


@pytest.mark.unsanitized
@needs_every_switch
def test_a_lock_among_very_many_switches():
    require_kernel_events()
    weft("record", "--explain", "--buffer", "128M", "--", SERVICE, "crowded")
    check_lock(Planted("weft.trace").span("crowded"))
    waits = events("-e", "stack:switch")
    assert len(waits) > 100 and all("callstack_kernel" in wait["context"] for wait in waits)


@pytest.mark.guest
def test_on_the_whole_system():
    in_guest("""
        mount -t tmpfs none /run
        export WEFT_SESSIONS=/dev/shm
        weft start all -a --explain -o /dev/shm/weft.trace
        planted_service lock
        weft stop all
        cp -r /dev/shm/weft.trace .""")
    check_lock(Planted("weft.trace").span("lock"))


def test_each_kind_of_event_can_be_picked_alone(planted):
    everything = collections.Counter(event["event"] for event in events(planted.trace))
    assert len(everything) > 8
    assert {name: len(events(planted.trace, "-e", name)) for name in everything} == everything


def test_a_chain_of_two_locks(planted):
    first = part_in(planted.span("chain"), "lookup_cache")["waker"]
    second = part_in(first, "read_store")
    assert (first["comm"], second["cause"], second["waker"]["comm"]) == ("refresher", "lock", "compactor")
    running = next(part for part in second["waker"]["parts"] if part["state"] == "running")
    assert "compact_store" in names(running)


def test_a_sleep(planted):
    part = part_in(planted.span("sleep"), "back_off")
    assert (part["cause"], part["syscall"], part["interrupt"]) == ("sleep", "clock_nanosleep", "timer")
    assert "waker" not in part


def test_a_pipe_to_a_child(planted):
    span = planted.span("pipe")
    part = part_in(span, "await_reply")
    assert (part["cause"], part["syscall"], part["waker"]["comm"]) == ("pipe", "read", "renderer")
    assert part["waker"]["pid"] != span["pid"]
    assert part_in(part["waker"], "render_report")["cause"] == "sleep"


@pytest.mark.parametrize("family", ["unix", "tcp"])
def test_a_socket_to_a_process_that_is_not_recorded(planted, family):
    part = part_in(planted.span(family), "await_reply")
    assert part["cause"] == "socket"
    if family == "tcp" and part.get("interrupt") == "network":
        pytest.skip("the kernel left the packet to ksoftirqd")
    waker = part["waker"]
    assert (waker["tid"], waker["comm"], waker["recorded"]) == (planted.server_pid, "backend", False)
    assert waker["stack"] == []


def test_the_disk(planted):
    if run("stat", "-fc", "%T", planted.trace).stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("the scratch folder is in memory")
    parts = [part for part in planted.span("disk")["parts"] if part.get("syscall") == "fsync"]
    assert {(part["cause"], part["function"]) for part in parts if part["state"] == "blocked"} == {
        ("disk", "save_journal")
    }


def test_page_faults(planted):
    part = part_in(planted.span("faults"), "touch_buffer", "running")
    assert part["cause"] == "faults"
    assert part["page_faults"] == pytest.approx(65536, rel=0.05)


def test_a_cpu_hog_beside_a_typical_span(planted):
    part = next(part for part in planted.span("cpu")["parts"] if part["state"] == "running")
    assert part["cause"] == "cpu"
    assert "dedupe_tags" in names(part)
    hottest = part["functions"][0]
    assert (hottest["function"], hottest["caller"]) == ("burn", "dedupe_tags")
    assert hottest["typical_ns"] < hottest["ns"] / 4


def test_preemption(planted):
    rivals = [part["preempted_by"] for part in planted.span("preemption")["parts"] if "preempted_by" in part]
    # One part can sum up the turns of many threads, and then names one of them without its place.
    alone = [rival for rival in rivals if "among_others" not in rival]
    assert [rival["function"] for rival in alone if rival["comm"] == "compactor"] == ["compact_logs"]


@pytest.mark.parametrize(
    ("cause", "word", "function", "waker"),
    [("condition", "condition", "await_mail", "postman"), ("epoll", "poll", "await_events", "ringer")],
)
def test_a_wait_for_work(planted, cause, word, function, waker):
    part = part_in(planted.span(cause), function)
    assert (part["cause"], part["waker"]["comm"]) == (word, waker)
    assert part_in(part["waker"], "render_report")["cause"] == "sleep"


def test_a_span_that_crosses_threads(planted):
    span = planted.span("handoff")
    assert (span["name"], span["comm"], span["begin_tid"]) == ("svc:delivery", "sender", span["pid"])
    waker = part_in(span, "await_mail")["waker"]
    assert (waker["comm"], part_in(waker, "render_report")["cause"]) == ("packer", "sleep")


def test_a_timer_is_not_blamed_on_the_thread_that_it_interrupts(planted):
    part = part_in(planted.span("timeout"), "time_out")
    assert part["interrupt"] == "timer"
    assert "waker" not in part


def test_nothing_is_unknown_when_nothing_is_lost(planted):
    assert planted.result["lost"] == 0
    assert planted.result["events"] == info(planted.trace)["events"]
    # Some kernels now and then leave out the switch to a thread, which must then show as unknown.
    omitted = omissions(planted.trace)
    for span in planted.result["spans"]:
        unknown_ns = sum(part["ns"] for part in span["parts"] if part["state"] == "unknown")
        assert unknown_ns <= sum(each.ns_within(span) for each in omitted), span["fields"]
    assert {thread["comm"] for thread in planted.result["threads"]} >= {"refresher", "renderer"}
    assert "backend" not in {thread["comm"] for thread in planted.result["threads"]}


def test_a_filter_that_matches_nothing_does_not_ask_for_probes(planted):
    assert explain("--filter", "id == 0", planted.trace)["notes"] == []


def test_a_trace_dat_file_explains_the_same(planted):
    weft("convert", "-o", "planted.dat", planted.trace)
    converted = Planted("planted.dat")
    check_lock(converted.span("lock"))
    assert part_in(converted.span("sleep"), "back_off")["interrupt"] == "timer"
    before, after = (
        part_in(each.span("tcp"), "await_reply").get("waker", {}) for each in (planted, converted)
    )
    assert after.get("tid") == before.get("tid")


@needs_every_switch
def test_a_lambda_in_a_static_program():
    require_kernel_events()
    weft("record", "--explain", "--", program("lambda_service"))
    part = explain()["spans"][0]["parts"][0]
    assert (part["cause"], part["waker"]["parts"][0]["function"]) == ("lock", "hold_on")
    run("strip", "--strip-debug", "-o", "bare", program("lambda_service"))
    weft("record", "--explain", "--", "./bare")
    part = explain()["spans"][0]["parts"][0]
    assert (part["cause"], part["waker"]["parts"][0]["function"]) == ("lock", "hold_on")
    assert part["function"] == "std::thread::_State_impl::_M_run"


def test_a_page_shows_of_a_bystander_only_that_it_ran(planted):
    lanes = page_data("--filter", 'cause == "unix"', planted.trace)["cases"][0]["timeline"]["lanes"]
    (backend,) = (lane for lane in lanes if lane["tid"] == planted.server_pid)
    running, unknown = 0, 3
    # Its only stretch is a running one if the trace sees it just once, as it hands its CPU to the waiter.
    states = {stretch[2] for stretch in backend["stretches"]}
    assert states and states <= {running, unknown}


@needs_every_switch
def test_a_probe_as_the_span_beside_events_that_explain_records_too():
    require_kernel_events()
    require("uprobes")
    options = ["--no-tracepoints", "--probe", "handle_request", "-e", "sched"]
    weft("record", "--explain", *options, "--", SERVICE, "lock")
    planted = Planted("weft.trace")
    assert [(kind["name"], kind["count"]) for kind in planted.result["kinds"]] == [
        ("probe:handle_request", 5)
    ]
    assert planted.span("lock")["fields"]["ret"] == 5
    check_lock(planted.span("lock"))


@contextlib.contextmanager
def attached(*options, causes):
    """A session on a service that waits for a line before its causes, and for another after them."""
    require_kernel_events()
    with started(SERVICE, "input", *causes, "input") as service, tempfile.TemporaryDirectory() as folder:
        sessions = {"WEFT_SESSIONS": folder}

        def go_on():
            print(file=service.stdin, flush=True)
            assert service.stdout.readline() == "ready\n"

        assert service.stdout.readline() == "ready\n"
        weft("start", "why", "--explain", "-p", service.pid, *options, env=sessions)
        try:
            yield go_on, lambda *words: weft(*words, env=sessions).stdout
        finally:
            weft("stop", env=sessions)


@needs_every_switch
def test_a_flight_recorder_on_a_running_process():
    trigger = ["--snapshot-on", "svc:request_end", "--snapshot-interval", "0", "--max-snapshots", "1"]
    with attached("--overwrite", *trigger, causes=["lock"]) as (go_on, control):
        go_on()
        wait_until(Path("weft.trace.snapshot-1").exists)
        control("snapshot", "-o", "taken")
        channels = json.loads(control("status", "why", "--json"))["channels"]
    assert (channels[-1]["name"], channels[-1]["mode"]) == ("explain", "overwrite")
    check_lock(Planted("taken").span("lock"))


def test_what_happens_during_a_pause_is_unknown():
    with attached(causes=["sleep", "input", "sleep", "input"]) as (go_on, control):
        go_on()
        control("pause")
        go_on()
        control("resume")
        go_on()
    result = explain()
    assert [span["fields"]["id"] for span in result["spans"] if span["fields"]["cause"] == "sleep"] == [9]
    assert result["threads"][0]["unknown_ns"] >= PLANTED_NS


@needs_every_switch
def test_in_a_pid_namespace():
    require_kernel_events()
    require_namespaces()
    run("unshare", "-pf", "--mount-proc", WEFT, "record", "--explain", "--", SERVICE, "lock")
    check_lock(Planted("weft.trace").span("lock"))


@pytest.mark.parametrize("prefix", [[], ["unshare", "-pf", "--mount-proc"]])
@needs_every_switch
def test_the_kernels_events_cover_the_first_span_after_attaching(prefix):
    require_kernel_events()
    require_namespaces()
    script = f"""
        mkfifo said
        {SERVICE} ready {"sleep " * 1000} >said &
        read -r _ <said
        {WEFT} record --explain -p $! --duration 300ms
        kill $!"""
    run(*prefix, "sh", "-ec", script)
    spans = [span for span in explain("--top", 1000)["spans"] if span["fields"]["cause"] == "sleep"]
    first = min(spans, key=lambda span: span["begin_ns"])
    assert part_in(first, "back_off")["cause"] == "sleep"


def require_perf_for_users():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("an ordinary user may not use perf here")


@needs_root
def test_without_privileges():
    require_perf_for_users()
    with public_folder("planted_service") as folder:
        # On a busy machine the recorder can fall behind the little buffer that an ordinary user gets.
        recorder = [*FAVOURED, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./weft"]
        service = [*ORDINARY, "./planted_service", "sleep", "cpu", "faults"]
        for _ in range(3):
            said = run(*recorder, "record", "--explain", "--", *service, cwd=folder).stderr
            if info(folder / "weft.trace")["lost"] == 0:
                break
        planted = Planted(folder / "weft.trace")
    assert "--explain is missing" in said
    assert "sudo" in said
    assert "sudo weft record --explain" in planted.result["notes"][-1]
    if planted.result["lost"] != 0:
        skip_outside_ci("the recorder lost events three times")
    assert sum(part["ns"] for part in planted.span("sleep")["parts"] if part["state"] == "blocked") > 0
    assert not any("waker" in part for span in planted.result["spans"] for part in span["parts"])
    running = next(part for part in planted.span("cpu")["parts"] if part["state"] == "running")
    assert "dedupe_tags" in names(running)
    faulting = part_in(planted.span("faults"), "touch_buffer", "running")
    assert faulting["page_faults"] == pytest.approx(65536, rel=0.05)


@needs_root
@pytest.mark.parametrize("setting", ["root", "pid namespace", "nobody"])
def test_a_threads_time_stops_when_it_ends(setting):
    require_kernel_events()
    require_namespaces()
    if setting == "nobody":
        require_perf_for_users()
    prefix = ["unshare", "-pf", "--mount-proc"] if setting == "pid namespace" else []
    with public_folder() as folder:
        own = {"cwd": folder, **(AS_NOBODY if setting == "nobody" else {})}
        script = "/bin/true; sleep 0.3; :"
        run(*prefix, "./weft", "record", "--explain", "--", "sh", "-c", script, **own)
        threads = {thread["comm"]: thread for thread in explain(folder / "weft.trace")["threads"]}
        summary = info(folder / "weft.trace")
    ended_ns = sum(threads["true"][f"{state}_ns"] for state in ("running", "runnable", "blocked", "unknown"))
    assert 0 < ended_ns <= summary["last_ns"] - summary["first_ns"] - 300_000_000


def test_spans_alone_are_unknown():
    weft("record", "--", SERVICE, "sleep")
    assert {part["state"] for span in explain()["spans"] for part in span["parts"]} == {"unknown"}
    assert "Record with 'weft record --explain'" in weft("explain").stdout


def test_samples_add_up_to_no_more_than_their_span():
    require("perf")
    weft("record", "--sample", 60, "--", SERVICE, *["cpu"] * 12)
    parts = [part for span in explain("--top", 12)["spans"] for part in span["parts"] if "functions" in part]
    assert parts and all(sum(each["ns"] for each in part["functions"]) <= part["ns"] for part in parts)


def test_a_channel_cannot_take_its_name():
    said = weft("record", "--explain", "--channel", "explain", "--", "true", status=125).stderr
    assert "another name" in said
    assert not os.path.exists("weft.trace")
