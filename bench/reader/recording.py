"""Records the workload with LTTng, under a session daemon of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

NOBODY = 65534


def record(workload: Path, events: int, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        program = shutil.copy(workload, home)
        # Root's daemon is the whole machine's, while any other user's keeps to LTTNG_HOME.
        user = NOBODY if os.geteuid() == 0 else None
        if user is not None:
            os.chown(home, user, user)
        environment = {**os.environ, "LTTNG_HOME": folder, "HOME": folder, "LTTNG_UST_ALLOW_BLOCKING": "1"}

        def start(*command: str) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command, env=environment, user=user, group=user, cwd=home)

        def lttng(words: str) -> None:
            if start("lttng", "--quiet", "--no-sessiond", *words.split()).wait() != 0:
                raise RuntimeError(f"'lttng {words}' failed")

        daemon = start("lttng-sessiond", "--no-kernel", "--quiet")
        try:
            deadline = time.monotonic() + 30
            while start("lttng", "--quiet", "--no-sessiond", "list").wait() != 0:
                if time.monotonic() > deadline:
                    raise RuntimeError("lttng-sessiond did not start")
                time.sleep(0.2)
            lttng("create bench --output trace")
            lttng("enable-channel --userspace --blocking-timeout inf events")
            lttng("enable-event --userspace --channel events store:*")
            lttng("add-context --userspace --type vpid --type vtid --type procname")
            lttng("start")
            if start(program, str(events)).wait() != 0:
                raise RuntimeError("the workload failed")
            lttng("destroy")
        finally:
            daemon.terminate()
            daemon.wait()
        shutil.move(home / "trace", destination)
