"""For the tests of stacks and probes."""

from harness import events, program, weft
from kernel_support import require

SUBJECT = program("stack_subject")

# The two ways in which stack_subject's marks get a stack: unwound by the recorder, and by the program itself.
SOURCES = {
    "kernel": ["--no-tracepoints", "-e", "sys_enter_lseek", "--filter", "fd > 1000000"],
    "tracepoint": [],
}
STACKS = ["--buffer", "4M", "--context", "callstack-user"]


def require_kernel_events():
    require("tracefs")
    require("perf")


def record_marks(source, *command, options=(), **settings):
    if source == "kernel":
        require_kernel_events()
    return weft("record", *SOURCES[source], *STACKS, *options, "--", *command, **settings)


def names(event, key="callstack_user"):
    return [frame["symbol"] for frame in event["context"][key]]


def marks(*arguments):
    """Each event's names, from mark() outwards."""
    return [stack[stack.index("mark") :] for stack in map(names, events(*arguments))]


def flags(event):
    return {key.rsplit("_", 1)[1] for key in event["context"] if key.endswith(("_cut", "_guessed"))}
