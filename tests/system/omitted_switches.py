"""Some kernels report no scheduler event while certain tasks of the host's own have the CPU.

A wait that ends at such a moment lacks its wake-up, its switch and its stack, for tracefs and BPF alike. weft
rightly calls it unknown, and no scene can prevent it. So a scene is played again if its trace shows that this
has happened to a wait that matters, and for no other reason.
"""

import functools
import json
import shutil
import warnings
from pathlib import Path
from typing import NamedTuple

from harness import events, weft

SHORTEST_PLANTED_NS = 4_000_000
# Where two sources record a switch, a thread seems to leave twice within this time.
LONGEST_ECHO_NS = 50_000
MOST_TAKES = 8
PREEMPTED_STATES = (0, 0x100)


class Omission(NamedTuple):
    """A thread left its CPU, and the trace lacks its wake-up or its return. `end_ns` is its next switch."""

    tid: int
    begin_ns: int
    end_ns: int
    is_asleep: bool

    def ns_within(self, span):
        if self.tid != span["tid"]:
            return 0
        end_ns = min(self.end_ns, span["begin_ns"] + span["duration_ns"])
        return max(end_ns - max(self.begin_ns, span["begin_ns"]), 0)


def omissions(trace):
    """Found from the events alone. A bystander seems to have many, as the trace has only some of its switches."""
    found, waits, woken, dropped = [], {}, set(), set()
    everything = events("-e", "sched:sched_switch", "-e", "sched:sched_waking", "-e", "weft:*", trace)
    # --keep-slower-than omits switches by design, until it says otherwise.
    is_kept = all(event["event"] != "weft:detail" for event in everything)
    for event in everything:
        name, fields = event["event"], event["fields"]
        if name == "sched:sched_waking":
            woken.add(fields["pid"])
        elif name == "sched:sched_switch":
            leaving, arriving = fields["prev_pid"], fields["next_pid"]
            for tid in (leaving, arriving):
                if tid not in waits:
                    continue
                begin_ns, is_asleep = waits.pop(tid)
                if is_kept and tid not in dropped and (tid == leaving or (is_asleep and tid not in woken)):
                    found.append(Omission(tid, begin_ns, event["ts"], is_asleep))
                woken.discard(tid)
            waits[leaving] = (event["ts"], fields["prev_state"] not in PREEMPTED_STATES)
        elif name == "weft:omit_thread":
            dropped.add(fields["tid"])
        elif name == "weft:detail":
            is_kept = fields["kept"] != "none"
        elif name in ("weft:resume", "weft:cgroup"):
            waits.clear()
    return found


def spoiling_omissions(trace):
    """Those of a recorded thread's long waits, and of its sleeps in a span. Lost events excuse nothing."""
    result = weft("explain", "--json", "--top", 1000, trace, status=None)
    explained = json.loads(result.stdout) if result.returncode == 0 else None
    if not explained or explained["lost"] != 0 or not explained["threads"]:
        return []
    recorded = {thread["tid"] for thread in explained["threads"]}
    return [
        each
        for each in omissions(trace)
        if each.tid in recorded
        and each.end_ns - each.begin_ns > LONGEST_ECHO_NS
        and (
            each.end_ns - each.begin_ns >= SHORTEST_PLANTED_NS
            or (each.is_asleep and any(map(each.ns_within, explained["spans"])))
        )
    ]


def empty(folder):
    for path in Path(folder).iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def record_with_every_sleep(record, folder):
    """For a fixture: calls `record` until weft.trace in that folder has the sleeps whole, and gives its result."""
    for _ in range(MOST_TAKES):
        empty(folder)
        result = record()
        spoiled = [each for each in spoiling_omissions(folder / "weft.trace") if each.is_asleep]
        if not spoiled:
            return result
    raise AssertionError(f"every recording lacks some switch: {spoiled}")


def needs_every_switch(test):
    """For a test that records weft.trace itself. A failure stands unless that trace is spoiled."""

    @functools.wraps(test)
    def take(*arguments, **keywords):
        for _ in range(2):
            try:
                return test(*arguments, **keywords)
            except Exception:
                spoiled = spoiling_omissions("weft.trace")
                if not spoiled:
                    raise
            warnings.warn(f"played again, as the kernel omitted switches: {spoiled}", stacklevel=1)
            empty(".")
        return test(*arguments, **keywords)

    return take
