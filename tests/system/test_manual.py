"""Runs the commands that the manual shows, page by page and in order, on stand-ins for the reader's own files."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, WEFT, in_guest, program, require_tool, run, weft
from kernel_support import require
from tracepoint_support import started, wait_until

pytestmark = pytest.mark.unsanitized

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
# These install, build or change the machine. CI itself, test_install.py and scripts/package stand for them.
SETTING_UP = re.compile(
    r"(sudo )?(scripts/|cd |cmake |g\+\+ |mount|chown |sysctl |apt|dpkg|rpm|dnf|pip |bench/)"
)
# Whatever watches the whole system or patches the kernel.
FOR_THE_GUEST = re.compile(r"\s(-a|--all)(\s|$)|kernel:")
ENDLESS = re.compile(r"weft record .*-p 4242")


def commands_in(page):
    text = page.read_text()
    lines = [line for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()]
    if page.name == "coming-from.md":
        lines += re.findall(r"`(weft [^`]+)`", "\n".join(re.findall(r"^\|.*", text, re.MULTILINE)))
    commands = (re.sub(r"(^|\s+)# .*", "", line) for line in lines)
    return [command for command in commands if command and not SETTING_UP.match(command)]


def pages_with_commands():
    return [pytest.param(page, id=page.stem) for page in PAGES if commands_in(page)]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    for source in ("tracefs", "perf", "uprobes"):
        require(source)
    require_tool("git")
    require_tool("redis-server")
    folder = tmp_path_factory.mktemp("manual")
    shutil.copy(program("manual_server"), folder / "server")
    shutil.copy(program("shop"), folder)
    (folder / "app.py").write_text("import json\n")
    (folder / "bin").symlink_to(BUILD / "bin")
    run("git", "init", "-q", folder)
    weft("record", "--explain", "--", "./server", cwd=folder)
    weft("convert", "weft.trace", "-o", "host.dat", cwd=folder)
    weft("convert", "weft.trace", "--to", "ctf", "-o", "lttng-traces", cwd=folder)
    return folder


def interrupt_once_recording(command, environment):
    words = shlex.split(command)
    output = Path(words[words.index("-o") + 1] if "-o" in words else "weft.trace")
    shutil.rmtree(output, ignore_errors=True)
    with started("bash", "-c", f"exec {command}", env={**os.environ, **environment}) as recorder:
        wait_until(lambda: recorder.poll() is not None or (output / "weft/written_until").exists())
        time.sleep(0.4)
        recorder.send_signal(signal.SIGINT)
        errors = recorder.communicate()[1]
        assert recorder.returncode == 0, (command, errors)


@pytest.mark.parametrize("page", pages_with_commands())
def test_the_commands_run(page, stand_ins):
    shutil.copytree(stand_ins, ".", symlinks=True, dirs_exist_ok=True)
    environment = {"PATH": f"{WEFT.parent}:/usr/bin:/bin", "WEFT_SESSIONS": os.getcwd(), "BROWSER": "true"}
    with started("./server", "forever") as server:
        try:
            for shown in commands_in(page):
                if FOR_THE_GUEST.search(shown):
                    continue
                command = shown.replace("sudo ", "").replace("4242", str(server.pid))
                if ENDLESS.search(shown) and "&&" not in shown:
                    interrupt_once_recording(command, environment)
                else:
                    run("bash", "-eo", "pipefail", "-c", command, env=environment, stdin=subprocess.DEVNULL)
        finally:
            weft("stop", env=environment, status=None)
            if Path("redis.socket").exists():
                run("redis-cli", "-s", "redis.socket", "shutdown", "nosave", status=None)


@pytest.mark.guest
def test_the_commands_that_need_a_kernel_of_their_own():
    shutil.copy(program("manual_server"), "server")
    shown = [command for page in PAGES for command in commands_in(page) if FOR_THE_GUEST.search(command)]
    bounded = [
        command.replace("sudo ", "") + (" --duration 100ms" if " -- " not in command else "")
        for command in shown
    ]
    assert shown
    in_guest("mount -t tmpfs none /run\n" + "\n".join(bounded))


def test_only_the_guest_records_the_whole_system():
    for command in ("weft record -a -e sched", "weft record -e sched -a", "weft start all --all"):
        assert FOR_THE_GUEST.search(command)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text())) == {
        page.name for page in PAGES[1:]
    }
