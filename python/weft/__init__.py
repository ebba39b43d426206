"""Reads weft's traces, trace-cmd's trace.dat files and CTF traces, as events, as columns or explained.

reader = weft.open("host.dat", "weft.trace")
for event in reader.select("sched_switch", filter="next_pid == 0"):
    print(event.time_ns, event["prev_comm"])
orders = reader.dataframe("shop:order")
slowest = reader.explain(top=3)["spans"]
"""

from . import _native
from ._errors import Error, LossWarning, TraceWarning
from ._reader import STOP, Flow, Reader, open
from ._records import Event, EventType, Field, Frame, Loss, TraceInfo

__version__ = _native.version
__all__ = [
    "STOP",
    "Error",
    "Event",
    "EventType",
    "Field",
    "Flow",
    "Frame",
    "Loss",
    "LossWarning",
    "Reader",
    "TraceInfo",
    "TraceWarning",
    "open",
]

# Tracebacks and pickles then use the public names.
for _class in (
    Error,
    Event,
    EventType,
    Field,
    Flow,
    Frame,
    Loss,
    LossWarning,
    Reader,
    TraceInfo,
    TraceWarning,
):
    _class.__module__ = __name__
