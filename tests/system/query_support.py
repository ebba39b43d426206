"""For the tests of the tables."""

import json
import re
import struct

import ctf_traces
from ctf_traces import tsdl
from explain_support import Timeline
from harness import SOURCE, weft

MS = 1_000_000
WAITS = {"sleep": 35, "poll": 7, "futex": 202, "child": 61}


def query(sql, *arguments):
    lines = weft("query", "--format", "jsonl", sql, *arguments).stdout.split("\n")
    return [json.loads(line) for line in lines if line]


def rows(sql, *arguments):
    return [tuple(row.values()) for row in query(sql, *arguments)]


def recipes():
    """The manual's queries, by their headings."""
    page = (SOURCE / "docs/query.md").read_text().partition("\n## Recipes\n")[2]
    return dict(re.findall(r"^### ([^\n]*)\n.*?```sql\n(.*?)```", page, re.MULTILINE | re.DOTALL))


def write_service(path, host, waits):
    """Thread 1 has a span for each (cause, ns), in which it runs for 30 ns, waits that long, and is runnable for 10."""
    timeline, time = Timeline(), 1000
    timeline.switch(time - 10, 0, 1)
    for number, (cause, ns) in enumerate(waits):
        timeline.add(time, 1, "app:work_begin", number)
        timeline.add(time + 5, 1, "raw_syscalls:sys_enter", WAITS[cause])
        timeline.switch(time + 10, 1, 0)
        timeline.wake(time + 10 + ns, 0, 1, flags=8)
        timeline.switch(time + 20 + ns, 0, 1)
        timeline.add(time + 25 + ns, 1, "raw_syscalls:sys_exit", WAITS[cause], 0)
        timeline.add(time + 40 + ns, 1, "app:work_end")
        time += ns + 100
    timeline.write(path, f'hostname = "{host}";')
    return path


ODD_TEXTS = [b"plain", b"", b"=1+1", b"'; drop table spans; --", b'a,"b"\n\x1b[2J', b"caf\xc3\xa9 \xff"]


def write_odd_values(path="odd"):
    """An event for each of ODD_TEXTS, with fields of every form and with names that SQL could trip on."""
    metadata = tsdl(
        """
        event { name = "odd \\"one\\"; --"; fields := struct {
            string text; u8 Text; u64 big; u8 blob[2]; u32 list[2]; struct { u8 a; string b; } pair; u8 host;
            floating_point { exp_dig = 11; mant_dig = 53; } real;
            enum : u8 { number, word } tag; variant <tag> { u8 number; string word; } either;
        }; };
        """
    )
    records = [
        text
        + struct.pack("<xBQ2B2IB2sBd", n, 2**64 - 1 - n, n, 255, n, 7, n, b"b", 9, n / 2)
        + (b"\1w\0" if n % 2 else b"\0\5")
        for n, text in enumerate(ODD_TEXTS)
    ]
    return ctf_traces.write(path, metadata, b"".join(records))


ODD_EVENT = 'odd "one"; --'
