"""For the tests of probes on programs that they compile."""

import contextlib
import signal
from pathlib import Path

from harness import SOURCE, WEFT, events, require_tool, run, weft
from stack_support import require_kernel_events
from tracepoint_support import started, wait_until

PROGRAMS = SOURCE / "tests/programs/probes"


def build(command, *arguments, output="subject"):
    """`command` is a compiler and its options, as one string."""
    words = command.split()
    require_tool(words[0])
    run(*words, "-o", output, *arguments, timeout=600)
    return Path(output).resolve()


def probe_options(names):
    return [word for name in names for word in ("--probe", name)]


def record_probes(names, *command, options=(), **settings):
    require_kernel_events()
    return weft("record", "--buffer", "4M", *probe_options(names), *options, "--", *command, **settings)


@contextlib.contextmanager
def attached(process, *options):
    """Records a running process during the block."""
    require_kernel_events()
    with started(WEFT, "record", "-p", process.pid, *options) as recorder:
        wait_until(lambda: recorder.poll() is not None or Path("weft.trace").exists())
        yield
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0, recorder.stderr.read()


def fields_of(name, *arguments):
    return [event["fields"] for event in events("-e", name, *arguments)]


def probed_calls(*arguments):
    """Each call as its name, its begin and its end or None, in the order in which they began."""
    calls, open_calls = [], {}
    for event in events("-e", "probe:*", *arguments):
        name, _, step = event["event"].removeprefix("probe:").rpartition("_")
        context = event["context"]
        key = (name, context.get("goroutine", event["tid"]), context["call_frame"])
        if step == "begin":
            open_calls[key] = [name, event, None]
            calls.append(open_calls[key])
        else:
            open_calls.pop(key)[2] = event
    return calls
