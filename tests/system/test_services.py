"""`-p` with several processes and their descendants, and `--cgroup`, for every source."""

import contextlib
import os
import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from explain_support import explain_recorder
from harness import WEFT, events, in_guest, info, program, require_tool, run, weft
from kernel_support import require
from server_support import nginx
from service_support import (
    SOURCES,
    WITHOUT_PROBES,
    await_members,
    cgroup,
    children_of,
    is_running,
    move,
    once_each,
    options_for,
    postgresql,
    recording,
    remove_cgroup,
    service,
    work_seen,
)
from stack_support import require_kernel_events
from tracepoint_support import needs_root, started, wait_until

PERF_EVENT = "syscalls:sys_enter_sched_getscheduler"


def functions_in_perf_stacks(pid):
    found = events("-e", PERF_EVENT, "-p", pid)
    return {frame.get("symbol") for event in found for frame in event["context"]["callstack_user"]}


def test_descendants_present_and_future_and_nobody_else():
    with service() as tree:
        target, sibling = tree.fork(tree.root), tree.fork(tree.root)
        child = tree.fork(target)
        grandchild = tree.fork(child)
        with recording("-p", target, *options_for(SOURCES)) as recorder:
            members = [target, child, grandchild, tree.fork(target), tree.fork(grandchild)]
            tree.work(*members, tree.root, sibling, tree.fork(sibling))
    assert work_seen() == once_each(members)
    assert "serve" in functions_in_perf_stacks(grandchild) and "warning" not in recorder.errors


def test_several_processes_of_different_programs():
    copy = Path(shutil.copy(program("forking_service"), "another")).resolve()
    with service() as one, service(path=copy) as two, service() as three:
        child = two.fork(two.root)
        with recording("-p", f"{one.root},{two.root}", "-p", three.root, "-p", child, *options_for(SOURCES)):
            one.work(one.root), two.work(two.root, child), three.work(three.root)
    assert work_seen() == once_each([one.root, two.root, child, three.root])


def test_no_children_still_follows_new_threads():
    with service() as tree:
        earlier = tree.fork(tree.root)
        with recording("-p", tree.root, "--no-children", *options_for(SOURCES), "--blocking"):
            later = tree.fork(tree.root)
            tree.work(earlier, later, later, tree.fork(later))
            tree.order(later, signal.SIGALRM)
            tree.order(tree.root, signal.SIGALRM)
    assert work_seen() == once_each([tree.root])


def test_no_children_keeps_only_the_switches_that_concern_the_process():
    require_kernel_events()
    with service() as tree, recording("-p", tree.root, "--no-children", "-e", "sched_switch"):
        tree.work(*[tree.fork(tree.root), tree.root] * 20)
    parties = [{event["fields"]["prev_pid"], event["fields"]["next_pid"]} for event in events("-e", "sched")]
    assert parties and all(tree.root in pair for pair in parties)


@pytest.mark.parametrize("source", SOURCES)
def test_no_child_that_is_born_during_the_attach_is_missed_or_doubled(source):
    sources = {source: SOURCES[source]}
    with started(program("forking_service"), "storm", 256) as parent:
        parent.stdout.readline()
        with recording("-p", parent.pid, *options_for(sources)):
            time.sleep(0.1)
            children = [int(word) for word in parent.communicate("\n")[0].split()]
    assert len(children) > 2 and work_seen(sources) == once_each(children, sources)


def test_a_process_keeps_its_probes_when_its_siblings_end():
    require("uprobes")
    with started(
        WEFT, "record", "--probe", "serve", "--", program("forking_service"), "storm", 1
    ) as recorder:
        parent = int(recorder.stdout.readline())
        wait_until(lambda: len(children_of(parent)) == 300)
        recorder.communicate("\n")
    assert len(events("-e", "probe:serve_begin")) == 300


@pytest.mark.guest
def test_a_child_keeps_its_probes_on_debians_kernel():
    script = """
        await_children() { until [ "$(pgrep -c forking_service)" -gt 40 ]; do sleep 0.1; done; echo; }
        await_children | weft record --probe serve -- forking_service storm 1 >pids"""
    in_guest(script, kernel="debian")
    children = Path("pids").read_text().split()[1:]
    assert len(events("-e", "probe:serve_begin")) == len(children) > 20


def test_a_thread_that_is_born_during_a_resume_does_not_stay_paused(tmp_path):
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    options = options_for({PERF_EVENT: SOURCES[PERF_EVENT]})
    os.mkfifo("orders")
    with open("orders", "r+b", buffering=0) as orders:
        command = f"exec {program('forking_service')} chain 0 <orders >answers"
        weft("start", "chain", *options, "--", "sh", "-c", command, env=sessions)
        try:
            for count in range(1, 21):
                weft("pause", env=sessions), weft("resume", env=sessions)
                # Each of these waits until the recorder has read all that happened before it.
                weft("status", env=sessions), weft("status", env=sessions)
                orders.write(b"w")
                wait_until(lambda count=count: len(Path("answers").read_text().split()) > count)
        finally:
            weft("stop", env=sessions)
    assert len(events("-e", PERF_EVENT)) == 20


def test_the_recording_ends_when_all_have_ended():
    with service() as one, service() as two:
        child = two.fork(two.root)
        with recording("-p", f"{one.root},{two.root}") as recorder:
            os.kill(one.root, signal.SIGKILL), os.kill(two.root, signal.SIGKILL)
            assert "its descendants are still running" in recorder.stderr.readline()
            two.work(child)
            os.kill(child, signal.SIGKILL)
            assert recorder.wait(60) == 0
    assert work_seen() == once_each([child], ["service:work"]) and info()["complete"]


@pytest.mark.parametrize("source", ["syscalls:sys_enter_getppid", PERF_EVENT])
def test_a_daemon_that_leaves_its_parent_is_waited_for(source):
    sources = {source: SOURCES[source]}
    with service() as tree, recording("-p", tree.root, *options_for(sources)) as recorder:
        daemon = tree.order(tree.root, signal.SIGHUP)
        assert "its descendants are still running" in recorder.stderr.readline()
        tree.work(daemon)
        os.kill(daemon, signal.SIGKILL)
        assert recorder.wait(60) == 0
    assert work_seen(sources) == once_each([daemon], sources)


@pytest.mark.parametrize("extra", ["", "--context callstack-user --stack-bytes 512"])
def test_weft_does_not_record_itself(extra, tmp_path):
    require_kernel_events()
    picks = f"-e raw_syscalls:sys_enter {extra} --duration 200ms"
    script = f"""echo $$; {WEFT} record -p $$ {picks} --live >/dev/null & sleep 0.5; wait
                 {WEFT} start own -o session -p $$ {picks}; sleep 0.5"""
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    run("sh", "-ec", script, env=sessions)
    weft("stop", "own", env=sessions)
    assert info("session")["events"] > 0
    assert "weft" not in {event["comm"] for event in events() + events("session")}
    said = run("sh", "-c", f"exec {WEFT} record -p $$", status=125).stderr
    assert "that is this weft itself" in said


@pytest.mark.parametrize(
    "options, problem",
    [
        (["-p", "1,,x"], "'x' is not a process id"),
        (["-p", ""], "'' is not a process id"),
        (["-p", f"{os.getpid()},4194999"], "there is no process 4194999"),
        (["--no-children", "--", "true"], "--no-children needs -p"),
        (["--cgroup", "a", "-p", os.getpid()], "choose one of"),
        (["--cgroup", "a", "--cgroup", "b"], "can be given once"),
        (["--cgroup", ""], "--cgroup is empty"),
        (["--cgroup", "no/such.service"], "there is no cgroup 'no/such.service'"),
        (["--cgroup", "/usr/share"], "there is no cgroup '/usr/share'"),
    ],
)
def test_a_bad_target_is_an_error_and_leaves_no_trace(options, problem):
    assert problem in weft("record", *options, status=125).stderr and os.listdir() == []


@needs_root
@pytest.mark.parametrize(
    "version, sources", [(2, WITHOUT_PROBES), (2, SOURCES), (1, SOURCES)], ids=["v2", "v2-probes", "v1"]
)
def test_a_cgroup_with_those_that_enter_leave_and_return(version, sources):
    with cgroup(version) as top, service() as tree:
        inside, below = top / "inside", top / "inside/below"
        below.mkdir(parents=True)
        first, deep, mover = (tree.fork(tree.root) for _ in range(3))
        move(first, inside), move(deep, below)
        with recording("--cgroup", f"{top.name}/inside", *options_for(sources)):
            born = tree.fork(deep)
            tree.work(first, deep, born, mover, tree.root)
            settling_ns = time.monotonic_ns()
            (inside / "new").mkdir()
            move(mover, inside / "new")
            await_members(tree, sources, [first, mover])
            move(mover, top), move(first, top)
            await_members(tree, sources, [deep], [first, mover])
            move(first, below)
            await_members(tree, sources, [first], [mover])
            last_ns = time.monotonic_ns()
            tree.work(first, deep, born, mover, tree.fork(mover), tree.root)
    assert work_seen(sources) - work_seen(sources, settling_ns) == once_each([first, deep, born], sources)
    assert work_seen(sources, last_ns) == once_each([first, deep, born], sources)
    assert "serve" in functions_in_perf_stacks(mover)


@needs_root
@pytest.mark.parametrize("version", [1, 2])
def test_a_cgroup_that_is_empty_at_first_and_removed_at_last(version):
    with cgroup(version) as folder, service() as tree:
        with recording("--cgroup", folder, *options_for(WITHOUT_PROBES)) as recorder:
            member = tree.fork(tree.root)
            tree.work(tree.root, member)
            move(member, folder)
            await_members(tree, WITHOUT_PROBES, [member], [tree.root])
            os.kill(member, signal.SIGKILL)
            wait_until(lambda: remove_cgroup(folder))
            assert recorder.wait(60) == 0
    assert "the cgroup has been removed" in recorder.errors
    assert {event["pid"] for event in events()} == {member}


@needs_root
def test_weft_inside_the_cgroup_is_left_out_and_a_units_name_is_suggested():
    require_kernel_events()
    with cgroup() as top, service() as tree:
        unit = top / f"{top.name}.service"
        unit.mkdir()
        move(tree.root, unit)
        assert (
            f"did you mean {top.name}/{unit.name}?"
            in weft("record", "--cgroup", unit.name, status=125).stderr
        )
        options = ["-e", "sys_enter_ppoll", "-e", "sys_enter_getppid"]
        options = [*options, "--channel", "perf", *options, "--context", "callstack-user"]
        with recording("--cgroup", f"/{top.name}", *options, preexec_fn=lambda: move(0, unit)):
            tree.work(tree.root)
            time.sleep(0.1)
    assert [event["pid"] for event in events("-e", "syscalls")] == [tree.root] * 2


@needs_root
def test_the_descriptors_of_processes_that_have_passed_through_a_cgroup_are_closed():
    sources = {PERF_EVENT: SOURCES[PERF_EVENT]}
    with cgroup(1) as folder, service() as tree:
        with recording("--cgroup", folder, *options_for(sources)) as recorder:
            before = count_perf_events(recorder.pid)
            member = tree.fork(tree.root)
            move(member, folder)
            wait_until(lambda: count_perf_events(recorder.pid) > before)
            child = tree.fork(member)
            os.kill(member, signal.SIGKILL)
            # The child's events are copies of its parent's, which must stay open for it.
            time.sleep(2.2)
            await_members(tree, sources, [child])
            os.kill(child, signal.SIGKILL)
            wait_until(lambda: count_perf_events(recorder.pid) == before)


def count_perf_events(pid):
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(link)
    return count


# Without the capability, even root cannot raise the limit.
WITH_FEW_DESCRIPTORS = ["setpriv", "--bounding-set=-sys_resource", "prlimit", "--nofile=1024"]


@needs_root
def test_thousands_of_threads_in_a_cgroup_need_few_descriptors():
    with cgroup() as folder, service(threads=5000) as tree, service() as neighbour:
        move(tree.root, folder), move(neighbour.root, folder)
        options = ["-p", tree.root, *options_for(WITHOUT_PROBES)]
        with recording(*options, prefix=WITH_FEW_DESCRIPTORS):
            child = tree.fork(tree.root)
            tree.work(tree.root, child)
            neighbour.work(neighbour.root, neighbour.fork(neighbour.root))
        assert work_seen() == once_each([tree.root, child], WITHOUT_PROBES)
        assert "serve" in functions_in_perf_stacks(child)
        said = run(*WITH_FEW_DESCRIPTORS, WEFT, "record", *options, "--probe", "serve", status=125).stderr
        assert "for each of 5,002 threads" in said and "raise 'ulimit -Hn' to" in said


@needs_root
@pytest.mark.parametrize("has_perf_cgroup", [True, False])
def test_explain_without_bpf_attaches_to_thousands_of_threads_with_few_descriptors(has_perf_cgroup):
    prefix = [*WITH_FEW_DESCRIPTORS, *explain_recorder("fallback")[:-1]]
    with cgroup(2 if has_perf_cgroup else 1) as folder, service(threads=5000) as tree:
        move(tree.root, folder)
        with recording("--explain", "--cgroup", folder, prefix=prefix) as recorder:
            tree.work(*[tree.root] * 5)
    found = events("-p", tree.root)
    assert {"service:work", "sched:sched_switch"} <= {event["event"] for event in found}
    assert any("callstack_user" in event.get("context", {}) for event in found) == has_perf_cgroup
    assert ("--explain is missing where threads wait" in recorder.errors) != has_perf_cgroup


@pytest.mark.guest
def test_root_raises_its_limit_for_probes_in_many_threads():
    in_guest("""
        forking_service wait 300 >pids & server=$!
        until [ -s pids ]; do sleep 0.1; done
        export WEFT_SESSIONS=/dev/shm
        (ulimit -n 256; weft start many -p $server --probe serve -o /dev/shm/weft.trace)
        kill -USR1 $server
        until [ $(wc -l <pids) = 2 ]; do sleep 0.1; done
        weft stop many
        kill $server
        cp -r /dev/shm/weft.trace .""")
    assert len(events("-e", "probe:serve_begin")) == 1


def test_the_program_holds_no_perf_events_while_the_kernel_unregisters_tracepoints():
    """Otherwise each pthread_create would sleep until the kernel had finished, for tenths of a second."""
    require_tool("strace")
    with service() as tree:
        options = ["-p", tree.root, "--duration", "1ms", *options_for(SOURCES)]
        calls = "trace=perf_event_open,close,unlinkat"
        settings = {"ASAN_OPTIONS": "detect_leaks=0"}
        run("strace", "-f", "-o", "log", "-e", calls, WEFT, "record", *options, env=settings)
    programs, pinned, checked, has_prepared_uprobes = set(), set(), 0, False
    for line in Path("log").read_text().splitlines():
        if opened := re.search(r"perf_event_open\(\{type=PERF_TYPE_TRACEPOINT.*\}, (\d+), .* = (\d+)$", line):
            pid, descriptor = opened.groups()
            if int(pid) == tree.root:
                programs.add(descriptor)
            elif "enable_on_exec=1" in line:
                pinned.add(descriptor)
            else:
                has_prepared_uprobes = True
        closed = re.search(r"close\((\d+)", line)
        if (closed and closed[1] in pinned) or '"instances/' in line:
            assert not programs, line
            checked += 1
        if closed:
            assert has_prepared_uprobes or closed[1] not in programs
            programs.discard(closed[1]), pinned.discard(closed[1])
    assert checked >= 4


def get_pages(count):
    for _ in range(count):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("nginx.socket")
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.makefile().read().endswith("hello")


def test_the_workers_of_nginx_before_and_after_a_reload():
    require_kernel_events()
    with nginx("listen unix:nginx.socket; return 200 hello;", workers=2) as server:
        master = server.pid
        old = children_of(master)
        with recording("-p", master, "-e", "sys_enter_writev", "--probe", "ngx_http_process_request"):
            get_pages(10)
            os.kill(master, signal.SIGHUP)
            wait_until(lambda: not any(map(is_running, old)) and len(children_of(master) - old) == 2)
            new = children_of(master) - old
            get_pages(10)
    for name in ("sys_enter_writev", "probe:ngx_http_process_request_begin"):
        pids = [event["pid"] for event in events("-e", name)]
        assert len(pids) == 20 and set(pids[:10]) <= old and set(pids[10:]) <= new


@needs_root
@pytest.mark.parametrize("by_cgroup", [False, True])
def test_a_session_on_postgresql_has_its_old_and_new_backends(by_cgroup, tmp_path):
    require_kernel_events()
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    with cgroup() as folder, postgresql() as (server, client), started(*client) as connection:

        def ask():
            connection.stdin.write("select pg_backend_pid();\n")
            connection.stdin.flush()
            return int(connection.stdout.readline())

        ask()
        for pid in {server} | children_of(server):
            with contextlib.suppress(ProcessLookupError):
                move(pid, folder)
        target = ["--cgroup", folder] if by_cgroup else ["-p", server]
        options = ["--probe", "usdt:postgresql:query__start", "-e", "sys_enter_sendto"]
        weft("start", "db", *target, *options, env=sessions)
        try:
            backends = [ask(), int(run(*client, "-c", "select pg_backend_pid()").stdout)]
        finally:
            weft("stop", "db", env=sessions)
    assert [event["pid"] for event in events("-e", "postgresql:query__start")] == backends
    assert {event["pid"] for event in events("-e", "sys_enter_sendto")} == set(backends)
