"""For the tests of `weft explain`."""

import json
import struct
from collections import defaultdict
from pathlib import Path

from ctf_traces import tsdl
from harness import WEFT, weft
from kernel_support import require, require_namespaces
from stack_support import require_kernel_events

FAVOURED = ["nice", "-n", "-15"]
# For the command of a recorder that is FAVOURED, so that the recorder alone is.
ORDINARY = ["nice", "-n", "15"]


def explain(*arguments):
    """Its JSON, once what holds of every explanation has been checked."""
    result = json.loads(weft("explain", "--json", *arguments).stdout)
    durations = [span["duration_ns"] for span in result["spans"]]
    assert durations == sorted(durations, reverse=True)
    for span in result["spans"]:
        times = [part["ns"] for part in span["parts"]]
        assert sum(times) == span["duration_ns"]
        assert times == sorted(times, reverse=True)
    return result


def explain_recorder(source):
    """The command that records with --explain: through "bpf", or through the "fallback" as BTF is hidden from it."""
    require_kernel_events()
    require("bpf")
    if source == "bpf":
        return [WEFT]
    require_namespaces()
    return ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$0" "$@"', WEFT]


def part_in(holder, function, state="blocked"):
    """The longest of a span's or a waker's parts whose innermost own function is that one."""
    found = [part for part in holder["parts"] if part["state"] == state and part.get("function") == function]
    assert found, json.dumps(holder, indent=1)
    return found[0]


def names(holder):
    return [frame["symbol"] for frame in holder["stack"]]


EVENTS = {
    "sched:sched_switch": ("", "prev_pid next_pid prev_state"),
    "sched:sched_waking": ("", "pid common_flags"),
    "sched:sched_wakeup_new": ("", "pid common_flags"),
    "raw_syscalls:sys_enter": ("", "id"),
    "raw_syscalls:sys_exit": ("", "id ret"),
    "weft:resume": ("", "paused_ns"),
    "app:work_begin": ("weft:span-begin", "id"),
    "app:work_end": ("weft:span-end", ""),
    "app:step_begin": ("weft:span-begin", "id"),
    "app:step_end": ("weft:span-end", ""),
    "app:job_begin": ("weft:keyed-begin", "key"),
    "app:job_end": ("weft:keyed-end", "key"),
}
STREAM = """
    clock { name = monotonic; };
    stream {
        packet.context := struct {
            u64 timestamp_begin, timestamp_end; u32 packet_size, content_size, events_discarded, cpu_id, pid, tid;
            string procname;
        };
        event.header := struct { u32 id; u64 timestamp; };
    };
"""


class Timeline:
    """A trace that is written event by event, so that every time in it is known. Thread N is named tN, and 0 is idle."""

    def __init__(self, thread_names=(), more_events=()):
        self.events = EVENTS | dict(more_events)
        self.streams = defaultdict(list)
        self.names = dict(thread_names)

    def packet(self, stream, times, content=b"", cpu=0, tid=0, lost=0):
        name = self.names.get(tid, f"t{tid}" if tid else "swapper/0").encode() + b"\0"
        bits = 8 * (40 + len(name) + len(content))
        head = struct.pack("<QQIIIIII", *times, bits, bits, lost, cpu, 1 if tid else 0, tid)
        self.streams[stream].append((times[0], head + name + content))

    def add(self, time, tid, name, *values, cpu=0):
        content = struct.pack(f"<IQ{len(values)}Q", list(self.events).index(name), time, *values)
        self.packet("events", (time, time), content, cpu, tid)

    def switch(self, time, leaving, arriving, state=1, cpu=0):
        self.add(time, leaving, "sched:sched_switch", leaving, arriving, state, cpu=cpu)

    def wake(self, time, waker, woken, flags=0, cpu=0):
        self.add(time, waker, "sched:sched_waking", woken, flags, cpu=cpu)

    def lose(self, begin, end, cpu=0, tid=0):
        self.packet("lost", (begin, begin))
        self.packet("lost", (begin, end), cpu=cpu, tid=tid, lost=5)

    def write(self, path="weft.trace", environment="", machine="x86_64"):
        environment += f'machine = "{machine}";' if machine else ""
        declarations = [
            f'event {{ id = {number}; name = "{name}"; model.emf.uri = "{role}"; fields := struct {{ '
            + "".join(f"u64 {field}; " for field in fields.split())
            + "}; };\n"
            for number, (name, (role, fields)) in enumerate(self.events.items())
        ]
        Path(path).mkdir()
        Path(path, "metadata").write_bytes(tsdl(f"env {{ {environment} }};" + STREAM + "".join(declarations)))
        for name, packets in self.streams.items():
            packets.sort(key=lambda packet: packet[0])
            Path(path, name).write_bytes(b"".join(data for _, data in packets))
