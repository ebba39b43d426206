"""Small traces in Perfetto's format, Chrome's JSON and ftrace's text, for the tests and the fuzzers.

Run as `import_samples.py FORMAT FOLDER`, it writes that format's samples there.
"""

import json
import struct
import sys
import zlib
from pathlib import Path

MS = 1_000_000


def varint(number):
    number &= 2**64 - 1
    result = bytearray()
    while number >= 0x80:
        result.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(result) + bytes([number])


def pb(fields):
    """Encodes {field number: value}. A dictionary is a message, a list is repeated and a tuple is packed."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, float):
                parts += [varint(number << 3 | 1), struct.pack("<d", value)]
            elif isinstance(value, int):
                parts += [varint(number << 3), varint(value)]
            else:
                encoders = {dict: pb, str: str.encode, tuple: lambda many: b"".join(map(varint, many))}
                data = encoders.get(type(value), bytes)(value)
                parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def trace(packets):
    return pb({1: list(packets)})


def marker(time, tid, text):
    return {1: time, 2: tid, 3: {2: text + "\n"}}


def phone_packets():
    """A frame of the UI thread takes 30 ms, of which it waits 20 for a binder thread, and then 2 for its CPU."""
    names = ["swapper/0", "ui", "binder", "swapper/1"]
    first = {5: names, 1: (1 * MS, 4 * MS), 2: (0, 1), 3: (100, 0), 4: (110, 120), 6: (1, 0)}
    second = {5: names, 1: (MS // 2, 25 * MS // 2, 14 * MS, 13 * MS), 2: (0, 0, 256, 1), 3: (0, 201, 100, 0)}
    second |= {4: (120, 120, 110, 120), 6: (3, 2, 1, 3)}
    second |= {7: (25 * MS,), 8: (100,), 9: (1,), 10: (110,), 11: (1,), 12: (1,)}
    late = [
        marker(32 * MS, 100, "E|100"),
        marker(33 * MS, 100, "C|100|queued|3"),
        marker(34 * MS, 100, "hello"),
    ]
    late.append(marker(35 * MS, 100, "F|100|launch|7"))
    early = [marker(2 * MS, 100, "B|100|Choreographer#doFrame 81234"), marker(3 * MS, 100, "S|100|launch|7")]
    return [
        {10: 2, 42: 1, 1: {1: 1, 2: late, 4: second}},
        {10: 2, 1: {1: 0, 2: early, 4: first}},
        {10: 3, 2: {1: {1: 100, 3: "com.shop"}, 2: {1: 201, 2: "binder", 3: 200}}},
        {10: 1, 45: {1: {1: "Linux", 3: "6.1.0", 4: "aarch64"}}},
    ]


def sdk_packets():
    """What Perfetto's SDK writes: interned names, default tracks, and times that are differences in microseconds."""
    own_clock = {6: {1: [{1: 3, 2: 5000}, {1: 64, 2: 10, 3: 1, 4: 1000}]}}
    start = {10: 2, 13: 1, 59: {58: 64, 11: {11: 7}}} | own_clock
    names = {1: {1: 1, 2: "shop"}, 2: {1: 1, 2: "checkout"}, 3: {1: 1, 2: "id"}, 29: {1: 1, 2: "tea"}}
    cart = {10: "cart", 11: [{10: "item", 17: 1}, {10: "prices", 12: [{5: 1.5}, {4: -2}]}]}

    def event(delta, body):
        return {10: 2, 13: 2, 8: delta, 11: body}

    return [
        start,
        event(1, {9: 1, 3: 1, 10: 1, 4: [{1: 1, 3: 57}, cart]}) | {12: names},
        event(2, {9: 1, 22: "db", 23: "query", 11: 8}),
        event(1, {9: 4, 11: 9, 30: 5}),
        event(1, {9: 4, 11: 9, 30: 2}),
        event(1, {22: "old", 23: "whole", 6: {2: ord("X"), 3: 2}}),
        event(10, {9: 2, 4: {10: "ok", 2: 1}}),
        {10: 3, 8: 1_025_000, 11: {9: 2, 11: 8}},
        # The same numbers mean something else once the state has been cleared.
        start | {6: {1: [{1: 3, 2: 30_000}, {1: 64, 2: 0, 3: 1, 4: 1000}]}},
        event(0, {9: 3, 3: 1, 10: 1}) | {12: {1: {1: 1, 2: "shop"}, 2: {1: 1, 2: "paid"}}},
        {10: 1, 60: {1: 7, 4: {1: 40, 2: 41, 5: "worker"}}},
        {10: 1, 60: {1: 6, 3: {1: 40, 6: "shop"}}},
        {10: 1, 60: {1: 8, 2: "connection", 5: 6}},
        {10: 1, 60: {1: 9, 2: "bytes", 5: 6, 8: {4: 10, 5: 1}}},
        {10: 1, 6: {1: [{1: 6, 2: 1_000_000}, {1: 3, 2: 0}]}},
    ]


def profile_packets():
    texts = {
        5: [{1: 1, 2: "main"}, {1: 2, 2: "schedule"}],
        17: [{1: 1, 2: "bin"}, {1: 2, 2: "shop"}, {1: 3, 2: "kernel"}],
    }
    frames = [{1: 1, 2: 1, 3: 1}, {1: 2, 3: 1, 4: 0x40}, {1: 3, 2: 2, 3: 2}]
    stacks = {19: [{1: 1, 7: [1, 2]}, {1: 2, 7: 3}], 6: frames, 7: [{1: 1, 2: [1, 2, 3]}, {1: 2, 2: (1,)}]}
    samples = [{10: 5, 13: 2, 8: 10 * MS * n, 66: {1: 1, 2: 40, 3: 41, 4: 1 + n % 2, 5: 2}} for n in range(3)]
    lost = {10: 5, 8: 40 * MS, 66: {1: 1, 17: 9}}
    return [{10: 5, 13: 1, 59: {12: {1: {2: 100, 4: 1}}}, 12: texts | stacks}, *samples, lost]


def kernel_packets():
    described = {
        1: 70000,
        3: "gpu",
        2: {1: "job_done", 2: [{1: "ring", 3: 1, 5: 9}, {1: "error", 3: 2, 5: 3}]},
    }
    events = [
        {1: 1, 2: 5, 327: {1: "tcp_probe", 2: [{1: "srtt", 5: 7}, {1: "state", 3: "open"}]}},
        {1: 2, 2: 5, 70000: {1: "gfx", 2: -5}},
        {1: 3, 2: 5, 329: {1: 63, 2: [3, 4096]}},
        {1: 4, 2: 5, 18: {1: 6, 2: 1, 3: 1}},
        {1: 5, 2: 5, 9999: {1: 4}},
    ]
    return [
        {10: 2, 12: {26: {1: 1, 2: "io_schedule"}}, 1: {1: 2, 2: events, 11: described}},
        {10: 2, 1: {1: 2, 3: 1, 2: {1: 50, 13: {2: 2}}}},
        {10: 3, 8: 60, 7: {1: {1: 3, 2: 4}, 2: {1: 1, 2: 1}}},
        {10: 3, 8: 70, 37: {1: 1}},
    ]


def chrome_events():
    def event(phase, time, name="", **more):
        return {"ph": phase, "ts": time, "name": name, "cat": "shop,other", "pid": 1, "tid": 2} | more

    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]}]
    nodes.append({"id": 2, "callFrame": {"functionName": "main", "url": "file:///a.js", "lineNumber": 4}})
    nodes.append({"id": 3, "parent": 2, "callFrame": {"functionName": ""}})
    chunk = {"cpuProfile": {"nodes": nodes, "samples": [2, 3, 3]}, "timeDeltas": [5, 10, 20]}
    return [
        event("E", 50, args={"ok": True}),
        event("X", 10, "inner", dur=5.5),
        event("X", 10, "outer", dur=30, args={"data": {"url": 'é"}\\', "sizes": [1, 2]}, "none": None}),
        event("B", 5, "checkout", args={"id": 57}),
        event("X", 40, "empty", dur=0),
        event("b", 6, "fetch", id2={"local": "0x1"}),
        event("b", 7, "fetch", id2={"local": "0x1"}, pid=3),
        event("e", 9, "fetch", id2={"local": "0x1"}, pid=3),
        event("e", 26, "fetch", id2={"local": "0x1"}, tid=4),
        event("C", "8", "heap", args={"used": 3, "free": 0.5}),
        event("i", 60, "kernel", pid="GPU", tid="stream 7"),
        event("P", 0, "ProfileChunk", id=1, tid=9, args={"data": chunk}),
        event("P", 100, "Profile", id=1, args={"data": {"startTime": 100}}),
        event("M", 0, "thread_name", args={"name": "worker"}),
    ]


KERNEL_TEXT = """\
# tracer: nop
#
     Web [Content]-71    (   70) [001] d.h2.  10.000001: sched_waking: comm=a b pid=9 prio=120 target_cpu=001
           <...>-72      (-------) [000] .....  10.000002: sys_read(fd: 3, buf: 7ffe10, count: 10)
           <...>-72      (-------) [000] .....  10.000003: sys_read -> 0xfffffffffffffff5
           <...>-72      (-------) [000] .....  10.000003: <stack trace>
 => ksys_read+0x5b/0x110
 => do_syscall_64
CPU:0 [LOST 12 EVENTS]
          <idle>-0       (-------) [000] d..2.  10.000004: sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R+ ==> next_comm=a b next_pid=9 next_prio=-1
             a b-9       (    9) [000] .....  10.000005: tracing_mark_write: B|9|draw
             a b-9       (    9) [000] .....  10.000006: vfs_read <-ksys_read
             a b-9       (    9) [000] ..s..  10.000007: softirq_entry: vec=7 [action=SCHED]
             a b-9       (    9) [000] .....  10.000008: ext4_sync_file_exit: dev 8,13 ino 58 ret -5
             a b-9       (    9) [000] .....  10.000009: tracing_mark_write: E
             a b-9       (    9) [000] .....  10.000010: tracing_mark_write: café
"""

GRAPH_TEXT = """\
# tracer: function_graph
#
 ------------------------------------------
 1)    <idle>-0    =>    sh-42
 ------------------------------------------

 1)               |  vfs_read() {
 1)   0.250 us    |    rw_verify_area();
 1)   ==========> |
 1) + 12.000 us   |    ext4_read [ext4]();
 1) ! 112.500 us  |  }
"""

LATENCY_TEXT = """\
      sh-42        1dNh1.   30us+: irq_handler_entry: irq=28 name=eth0
"""

SYSCALL_TEXT = """\
  sh-7 [000] ..... 1.000001: sys_openat(dfd: 4294967196, filename: 140722866592106 "/a, b:"c", flags: O_RDONLY|O_CLOEXEC)
  sh-7 [000] ..... 1.000002: sys_openat -> 0x3
  sh-7 [000] ..... 1.000003: sys_enter_openat: dfd: 0xffffff9c, filename: 0x7f10 "/d", flags: O_WRONLY|O_CREAT, mode: 0644
  sh-7 [000] ..... 1.000004: sys_exit_openat: 0xfffffffffffffff3
  sh-7 [000] ..... 1.000005: sys_write(fd: 3, buf: 0x7ffc98795790 (68:29:0a) "h).", count: 3)
  sh-7 [000] ..... 1.000006: sys_write -> 0x3
"""


def samples(format_name):
    if format_name == "perfetto":
        traces = [trace(make()) for make in (phone_packets, sdk_packets, profile_packets, kernel_packets)]
        return [*traces, trace([{50: zlib.compress(traces[1])}])]
    if format_name == "chrome_json":
        whole = {"traceEvents": chrome_events(), "systemTraceEvents": KERNEL_TEXT}
        lines = (
            "[" + ",\n".join(map(json.dumps, chrome_events())) + ',\n{"ph":"i","ts":NaN,"name":"\\ud800",}\n'
        )
        return [json.dumps(whole).encode(), json.dumps(chrome_events()).encode("utf-16"), lines.encode()]
    return [text.encode() for text in (KERNEL_TEXT, GRAPH_TEXT, LATENCY_TEXT, SYSCALL_TEXT)]


if __name__ == "__main__":
    for number, sample in enumerate(samples(sys.argv[1])):
        Path(sys.argv[2], f"sample{number}").write_bytes(sample)
