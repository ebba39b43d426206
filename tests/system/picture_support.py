"""Traces for the tests of profiles and of the page."""

import json
import re
import struct

from explain_support import Timeline
from harness import program, require_tool, run, weft
from tracedat_writer import Dat, format_text

SUBJECT = program("picture_subject")
MS = 1_000_000
# Each would end the element that it is in, and run, were it not escaped.
MARKUP = "]]></script></title><img src=x onerror=window.ran=1><!--&amp;'\""
HOSTILE = MARKUP.encode() + b"\x1b[2J\xff\xef\xbf\xbf\xe2\x80\xae"


def page_data(*arguments):
    page = weft("view", "-o", "-", *arguments).stdout
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page)[1])


def record(*work, options=("--context", "callstack-user"), subject=SUBJECT):
    weft("record", *options, "--", subject, *work)


def record_hostile_names():
    """The program, its thread, a function and the fields of a span and a marker all have markup for names."""
    require_tool("objcopy")
    text = HOSTILE.decode(errors="surrogateescape")
    run(
        "objcopy",
        "--strip-debug",
        "--redefine-sym",
        f"allocate={text.replace('=', ':')}",
        SUBJECT,
        "<b>&.bin",
    )
    record("named", "</script><b>", text, subject="./<b>&.bin")


def write_schedule(extra_rounds=0):
    """On one CPU, alpha sleeps for 3 ms in do_nap, and is runnable for 2; beta is runnable for 4.

    After that they can preempt each other every microsecond, while gamma waits for the CPU.
    """
    dat = Dat(
        names="100 alpha\n200 beta\n300 gamma\n", kallsyms="1000 T do_nap\n2000 T schedule\n3000 T end\n"
    )
    switch = [("char prev_comm[16]", 16), ("int prev_pid", 4), ("long prev_state", 8)]
    switch += [("char next_comm[16]", 16), ("int next_pid", 4)]
    waking = [("char comm[16]", 16), ("int pid", 4), ("int target_cpu", 4)]
    dat.formats = {
        "sched": [
            format_text("sched_switch", 9, switch, '"s"'),
            format_text("sched_waking", 10, waking, '"w"'),
        ],
        "ftrace": [
            format_text("kernel_stack", 4, [("s64 size", 8), ("unsigned long caller[8]", 64)], '"stack"')
        ],
    }
    names = {0: b"swapper/0", 100: b"alpha", 200: b"beta", 300: b"gamma"}

    def switched(time, left, state, entered):
        payload = struct.pack("<16siq16si", names[left], left, state, names[entered], entered)
        return 10**12 + time, dat.record(9, payload, tid=left)

    def woke(time, waker, woken):
        return 10**12 + time, dat.record(10, struct.pack("<16sii", names[woken], woken, 0), tid=waker)

    records = [
        switched(0, 0, 0, 100),
        switched(1 * MS, 100, 1, 200),
        (10**12 + 1 * MS, dat.record(4, struct.pack("<q2Q", 2, 0x2004, 0x1004), tid=100)),
        woke(4 * MS, 200, 100),
        switched(6 * MS, 200, 0, 100),
        switched(10 * MS, 100, 0, 200),
    ]
    if extra_rounds:
        records.append(woke(10 * MS, 200, 300))
        for time in range(10 * MS + 1000, 10 * MS + 2000 * extra_rounds, 2000):
            records += [switched(time, 200, 0, 100), switched(time + 1000, 100, 0, 200)]
        records.append(switched(time + 2000, 200, 0, 300))
    dat.instances[""] = {0: dat.pages(records)}
    return dat.write()


def write_many_short_waits():
    """Of a span's 27 ms, 3 are on the CPU, and 24 are waits for twelve other threads."""
    trace = Timeline()
    trace.switch(1 * MS, 0, 1)
    trace.add(1 * MS, 1, "app:work_begin", 7)
    for index in range(12):
        time, other = (4 + 2 * index) * MS, 10 + index
        trace.switch(time, 1, other)
        trace.wake(time + 2 * MS, other, 1)
        trace.switch(time + 2 * MS, other, 1)
    trace.add(28 * MS, 1, "app:work_end")
    trace.write()
