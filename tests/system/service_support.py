"""For the tests that record a whole service: several processes, or a cgroup."""

import contextlib
import os
import signal
import time
import uuid
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, events, program, require_tool, run
from kernel_support import require
from stack_support import require_kernel_events
from tracepoint_support import AS_NOBODY, public_folder, started, wait_until

# One event from each source, for each piece of forking_service's work.
SOURCES = {
    "service:work": [],
    "syscalls:sys_enter_getppid": ["--channel", "tracefs", "-e", "sys_enter_getppid", "--buffer", "1M"],
    "syscalls:sys_enter_sched_getscheduler": [
        *("--channel", "perf", "-e", "sys_enter_sched_getscheduler"),
        *("--context", "callstack-user", "--stack-bytes", "4K", "--buffer", "4M"),
    ],
    "probe:serve_begin": ["--channel", "probes", "--probe", "serve", "--buffer", "1M"],
}
WITHOUT_PROBES = {name: options for name, options in SOURCES.items() if not name.startswith("probe")}


def options_for(sources):
    require_kernel_events()
    require("uprobes")
    return ["-u", "service", *(word for options in sources.values() for word in options)]


class Service:
    """A tree of forking_service processes."""

    def __init__(self, process):
        self.process = process
        self.pids = []
        self.root = self.answer()

    def answer(self):
        self.pids.append(int(self.process.stdout.readline()))
        return self.pids[-1]

    def order(self, pid, order):
        os.kill(pid, order)
        return self.answer()

    def work(self, *pids):
        for pid in pids:
            self.order(pid, signal.SIGUSR1)

    def fork(self, pid):
        return self.order(pid, signal.SIGUSR2)


@contextlib.contextmanager
def service(threads=0, path=None, **options):
    with started(path or program("forking_service"), "wait", threads, **options) as process:
        tree = Service(process)
        try:
            yield tree
        finally:
            for pid in filter(is_running, set(tree.pids)):
                os.kill(pid, signal.SIGKILL)


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


@contextlib.contextmanager
def recording(*options, prefix=(), **settings):
    """A recorder that has attached. If it still runs at the end, it is interrupted."""
    with started(*prefix, WEFT, "record", *options, **settings) as recorder:
        wait_until(lambda: recorder.poll() is not None or Path("weft.trace").exists())
        assert recorder.poll() is None, recorder.stderr.read()
        yield recorder
        recorder.send_signal(signal.SIGINT)
        recorder.errors = recorder.communicate()[1]
        assert recorder.returncode == 0, recorder.errors


def work_seen(sources=SOURCES, since_ns=0):
    """How often each source saw each process work."""
    found = (event for event in events() if event["event"] in sources and event["ts"] >= since_ns)
    return Counter((event["event"], event["pid"]) for event in found)


def once_each(pids, sources=SOURCES):
    return Counter((name, pid) for name in sources for pid in pids)


def await_members(tree, sources, members, others=()):
    """Has all of them work, over and over, until every source sees the members' work and none the others'."""

    def is_settled():
        since_ns = time.monotonic_ns()
        tree.work(*others, *members)
        time.sleep(0.25)
        return work_seen(sources, since_ns) == once_each(members, sources)

    wait_until(is_settled, 30)


def hierarchy(version):
    """The mount point of cgroup v2, or of a v1 hierarchy that limits nothing by itself."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, kind, options = line.split()[:4]
        is_harmless = kind == "cgroup" and {"name=systemd", "pids"} & set(options.split(","))
        if (kind == "cgroup2" if version == 2 else is_harmless) and os.access(point, os.W_OK):
            return Path(point)
    pytest.skip(f"no cgroup v{version} hierarchy is mounted writable")


def controller_folder(controller):
    """A cgroup whose children have a controller: in v1 our own, so that its limits still hold, and in v2 the top."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        point = run("findmnt", "-nft", "cgroup", "-O", controller, "-o", "TARGET", status=None).stdout.strip()
        if point and os.access(point + path, os.W_OK):
            return Path(point + path)
    top = hierarchy(2)
    if controller not in (top / "cgroup.subtree_control").read_text().split():
        pytest.skip(f"no writable cgroup has the {controller} controller")
    return top


def cgroup(version=2):
    return cgroup_below(hierarchy(version))


@contextlib.contextmanager
def cgroup_below(parent):
    """A new cgroup. Its processes must have been killed by the end, when it is removed."""
    folder = parent / f"weft-test-{uuid.uuid4().hex[:12]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        for below, _, _ in os.walk(folder, topdown=False):
            wait_until(lambda below=below: remove_cgroup(below))


def remove_cgroup(folder):
    with contextlib.suppress(OSError):
        os.rmdir(folder)
    return not os.path.exists(folder)


def move(pid, folder):
    Path(folder, "cgroup.procs").write_text(str(pid))


def children_of(pid):
    return {int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


@contextlib.contextmanager
def postgresql():
    """A server that listens on a socket in its own folder. Gives its pid, and the command of a client."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql"))
    require_tool(str(programs / "postgres"))
    with public_folder() as folder:
        own = {"cwd": folder, **AS_NOBODY}
        run(programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync", **own)
        options = ["-D", "data", "-k", folder, "-c", "listen_addresses=", "-c", "fsync=off"]
        client = [programs / "psql", "-qtAX", "-h", folder, "-U", "postgres"]
        with started(programs / "postgres", *options, **own) as server:
            try:
                wait_until(
                    lambda: run(*client, "-c", "create table t as select 1 a", status=None).returncode == 0
                )
                yield server.pid, client
            finally:
                server.send_signal(signal.SIGQUIT)
                server.wait()
