"""Adds tracepoints to a program, and reads weft's traces and other tracers' files.

with weft.span("shop:checkout", id=7):
    weft.event("shop:order", item="tea")

reader = weft.open("host.dat", "weft.trace")
for event in reader.select("sched_switch", filter="next_pid == 0"):
    print(event.time_ns, event["prev_comm"])
orders = reader.dataframe("shop:order")
slowest = reader.explain(top=3)["spans"]
"""

from . import _tracing
from ._tracing import counter, event, is_recorded, span

__version__ = _tracing.version
__all__ = [
    "STOP",
    "ArrowTable",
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
    "counter",
    "event",
    "is_recorded",
    "open",
    "span",
]

# A program that only traces loads neither the reader nor any other module, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import spark as spark
    from ._errors import Error, LossWarning, TraceWarning
    from ._reader import STOP, ArrowTable, Flow, Reader, open
    from ._records import Event, EventType, Field, Frame, Loss, TraceInfo
else:

    def __getattr__(name: str) -> object:
        if name == "spark":
            import importlib

            return importlib.import_module(".spark", __name__)
        if name not in __all__:
            raise AttributeError(f"module 'weft' has no attribute {name!r}")
        from . import _errors, _reader, _records

        for public, value in (vars(_errors) | vars(_records) | vars(_reader)).items():
            if public in __all__:
                # Tracebacks and pickles then use the public names.
                if isinstance(value, type):
                    value.__module__ = __name__
                globals()[public] = value
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
