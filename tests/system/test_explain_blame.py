"""Who is blamed for a wait, and what the wait is called: only as far as the trace shows."""

import os
from pathlib import Path

import pytest
from explain_support import Timeline, explain
from harness import program, run, weft
from kernel_support import require
from omitted_switches import needs_every_switch, record_with_every_sleep
from service_support import postgresql
from stack_support import require_kernel_events
from tracepoint_support import needs_root, started, wait_until

SCENES = "rwlock shared_mutex semaphore semop lone_reader writer same_place queue fork vfork suspended moved"
FUTEX, EPOLL_WAIT, FUTEX_WAIT_PRIVATE, UNINTERRUPTIBLE = 202, 232, 128, 2


class Scenes:
    def __init__(self, trace):
        self.trace = trace
        self.spans = {span["fields"]["scene"]: span for span in explain("--top", 100, trace)["spans"]}

    def waits(self, scene):
        return [part for part in self.spans[scene]["parts"] if part["state"] == "blocked"]

    def text(self, scene):
        return weft("explain", "--stacks", "--filter", f'scene == "{scene}"', self.trace).stdout


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    require_kernel_events()
    folder = tmp_path_factory.mktemp("scenes")
    command = ["record", "--explain", "--", program("contended_service"), *SCENES.split()]
    record_with_every_sleep(lambda: weft(*command, cwd=folder), folder)
    return Scenes(folder / "weft.trace")


def functions(holder):
    return {part.get("function") for part in holder.get("parts", [])}


@pytest.mark.parametrize(
    ("scene", "holders"),
    [("rwlock", "readers"), ("shared_mutex", "readers"), ("semaphore", "holders"), ("semop", "holders")],
)
def test_the_last_of_several_holders_is_not_blamed_for_the_whole_wait(scenes, scene, holders):
    waker = scenes.waits(scene)[0]["waker"]
    assert (waker["comm"], waker["among_others"], "parts" in waker) == ("bystander", True, False)
    text = scenes.text(scene)
    assert f"the last of several {holders}" in text
    assert "idle_without_lock" not in text


@pytest.mark.parametrize("scene", ["lone_reader", "writer"])
def test_a_sole_holder_of_a_lock_for_readers_is_blamed(scenes, scene):
    (waker,) = (part["waker"] for part in scenes.waits(scene) if "hold_long" in functions(part["waker"]))
    assert (waker["comm"], "among_others" in waker) == ("culprit", False)


def test_a_holder_that_waits_in_the_same_function_is_no_waiter(scenes):
    part = scenes.waits("same_place")[0]
    inner = next(each for each in part["waker"]["parts"] if each.get("cause") == "lock")
    assert (part["function"], part["waker"]["comm"]) == ("take", "holder")
    assert (inner["function"], inner["waker"]["comm"]) == ("take", "culprit")
    assert "queued" not in scenes.text("same_place")


def test_a_queue_leads_to_the_holder(scenes):
    (part,) = (part for part in scenes.waits("queue") if part["waker"]["comm"] == "culprit")
    assert "hold_long" in functions(part["waker"])
    assert (part["queued_behind"]["comm"], part["queued_behind"]["waiters"]) == ("second", 2)
    assert " and 1 more waiter\n" in scenes.text("queue")


def test_fork_waits_for_no_child_but_vfork_does(scenes):
    causes = {part["cause"] for part in scenes.waits("fork") if part.get("syscall") == "clone"}
    assert "lock" in causes and "child" not in causes
    assert ("child", "vfork") in {(part["cause"], part.get("syscall")) for part in scenes.waits("vfork")}


def test_what_a_thread_does_while_a_span_is_suspended_is_not_the_spans(scenes):
    span = scenes.spans["suspended"]
    assert span["suspendable"]
    assert "hold_long" in functions(span) and "idle_without_lock" not in functions(span)
    moved = scenes.spans["moved"]
    assert moved["begin_tid"] != moved["tid"] and [part["state"] for part in moved["parts"]] == ["unknown"]


class Locks(Timeline):
    """Thread 1 begins a span at 100. Each thread has the CPU of its own number."""

    def __init__(self):
        super().__init__(more_events={"raw_syscalls:sys_enter": ("", "id args[2]")})
        for tid in range(1, 5):
            self.switch(10, 0, tid, cpu=tid)
            self.add(20, tid, "raw_syscalls:sys_exit", 0, 0, cpu=tid)
        self.add(100, 1, "app:work_begin", 7, cpu=1)

    def wait(self, tid, begin, end, waker, address=0x7000_0000_0000, call=FUTEX, state=1):
        self.add(begin, tid, "raw_syscalls:sys_enter", call, address, FUTEX_WAIT_PRIVATE, cpu=tid)
        self.switch(begin, tid, 0, state, cpu=tid)
        self.wake(end, waker, tid, cpu=waker)
        self.switch(end, 0, tid, cpu=tid)
        self.add(end + 1, tid, "raw_syscalls:sys_exit", call, 0, cpu=tid)

    def waits(self):
        self.add(10_100, 1, "app:work_end", cpu=1)
        self.write()
        return [part for part in explain()["spans"][0]["parts"] if part["state"] == "blocked"]


def test_what_a_releaser_did_before_it_had_the_lock_is_not_blamed():
    locks = Locks()
    locks.wait(2, 150, 8000, 4, call=0)
    locks.wait(2, 8100, 9000, 3)
    locks.wait(1, 200, 10_000, 2)
    first, second = locks.waits()
    assert (first["ns"], first["waker"]["tid"], first["queued_behind"]["tid"]) == (8800, 3, 2)
    assert (second["ns"], second["waker"]["tid"], "queued_behind" in second) == (1000, 2, False)
    assert [(part["state"], part["ns"]) for part in second["waker"]["parts"]] == [("running", 1000)]


def test_threads_that_one_release_wakes_have_not_queued():
    locks = Locks()
    locks.wait(2, 150, 9990, 3)
    locks.wait(1, 200, 10_000, 3)
    (part,) = locks.waits()
    assert (part["ns"], part["waker"]["tid"], "queued_behind" in part) == (9800, 3, False)


@pytest.mark.parametrize("call", [FUTEX, 35, 44, 61, 72, 232])
def test_a_wait_that_cannot_be_interrupted_is_not_the_calls_own(call):
    locks = Locks()
    locks.wait(1, 200, 10_000, 3, call=call, state=UNINTERRUPTIBLE)
    assert locks.waits()[0]["cause"] == "kernel"


@pytest.mark.parametrize(("call", "name"), [(40, "sendfile"), (233, "epoll_ctl")])
def test_a_call_is_not_taken_for_another_that_it_sounds_like(call, name):
    locks = Locks()
    locks.wait(1, 200, 10_000, 3, call=call)
    assert [(part["syscall"], part["cause"]) for part in locks.waits()] == [(name, "blocked")]


def test_the_middle_of_a_long_chain_is_left_out_of_the_text():
    locks = Locks()
    for tid in range(1, 13):
        locks.wait(tid, 200, 10_000 - 10 * tid, tid + 1, address=tid << 40)
    locks.waits()
    text = weft("explain").stdout
    assert "through 6 more threads" in text and "woken by t13 [13]" in text and "queued" not in text


@needs_root
@needs_every_switch
def test_an_idle_connection_that_holds_a_row_of_postgresql(tmp_path):
    require_kernel_events()
    require("uprobes")
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    with postgresql() as (server_pid, client):
        weft(
            "start",
            "db",
            "--explain",
            "--probe",
            "PortalRun",
            "-p",
            server_pid,
            "-o",
            "weft.trace",
            env=sessions,
        )
        try:
            with started(*client) as holder:
                print("begin; update t set a = 2 returning pg_backend_pid();", file=holder.stdin, flush=True)
                holder_pid = int(holder.stdout.readline())
                with started(*client, "-c", "update t set a = 3") as waiter:

                    def waiting_backend():
                        return run(*client, "-c", "select pid from pg_locks where not granted").stdout.strip()

                    # A backend is listed a little before it sleeps.
                    wait_until(waiting_backend)
                    call = Path(f"/proc/{waiting_backend()}/syscall")
                    wait_until(lambda: call.read_text().startswith(f"{EPOLL_WAIT} "))
                    assert waiting_backend()
                    print("select pg_sleep(0); commit;", file=holder.stdin, flush=True)
                    assert waiter.wait() == 0
        finally:
            weft("stop", env=sessions)
    calls = ["--span", "probe:PortalRun", "--top", 100]
    parts = [part for span in explain(*calls)["spans"] for part in span["parts"]]
    # Once woken, the waiter can also meet the holder at the semaphore of the lock table.
    (part,) = (
        part
        for part in parts
        if part.get("syscall") == "epoll_wait" and part.get("waker", {}).get("tid") == holder_pid
    )
    assert part["cause"] == "lock"
    assert part["function"] == "ProcSleep" and "secure_read" in functions(part["waker"])
    text = weft("explain", *calls, "--stacks").stdout
    assert f"released by postgres [{holder_pid}]" in text and "queued" not in text
