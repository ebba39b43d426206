"""Records the workload with LTTng."""

import shutil
from pathlib import Path

from lttng_session import lttng_daemon


def record(workload: Path, events: int, destination: Path) -> None:
    with lttng_daemon() as daemon:
        daemon.lttng("create bench --output trace")
        daemon.lttng("enable-channel --userspace --blocking-timeout inf events")
        daemon.lttng("enable-event --userspace --channel events store:*")
        daemon.lttng("add-context --userspace --type vpid --type vtid --type procname")
        daemon.lttng("start")
        daemon.run_program(workload, str(events))
        daemon.lttng("destroy")
        shutil.move(daemon.home / "trace", destination)
