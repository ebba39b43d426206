"""An LTTng session under a session daemon of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534


class Daemon:
    """Root's daemon is the whole machine's, while any other user's keeps to LTTNG_HOME."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.user = NOBODY if os.geteuid() == 0 else None
        if self.user is not None:
            os.chown(home, self.user, self.user)

    def start(self, *command: str | Path) -> subprocess.Popen[str]:
        settings = {"LTTNG_HOME": str(self.home), "HOME": str(self.home), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        return subprocess.Popen(
            command,
            env={**os.environ, **settings},
            user=self.user,
            group=self.user,
            cwd=self.home,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *command: str | Path) -> str:
        process = self.start(*command)
        output = process.communicate()[0]
        if process.returncode != 0:
            raise RuntimeError(f"{command} failed")
        return output

    def lttng(self, words: str) -> str:
        return self.run("lttng", "--no-sessiond", *words.split())

    def run_program(self, program: Path, *arguments: str) -> str:
        """Runs a copy, as the daemon's user may be unable to reach the build folder."""
        return self.run(shutil.copy(program, self.home), *arguments)


@contextmanager
def lttng_daemon() -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder))
        process = daemon.start("lttng-sessiond", "--no-kernel", "--quiet")
        try:
            deadline = time.monotonic() + 30
            while daemon.start("lttng", "--quiet", "--no-sessiond", "list").wait() != 0:
                if time.monotonic() > deadline:
                    raise RuntimeError("lttng-sessiond did not start")
                time.sleep(0.2)
            yield daemon
        finally:
            process.terminate()
            process.wait()
