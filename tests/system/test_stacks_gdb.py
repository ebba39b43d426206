"""Every stack of programs that we did not write, against gdb's."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import WEFT, events, info, require_tool, run
from stack_support import flags, require_kernel_events

CALLS = ["openat", "write", "pwrite64", "newfstatat"]

# Frames that gdb makes up from DWARF have no place on the stack.
GDB_SCRIPT = f"""
import json
for setting in ["backtrace past-main on", "backtrace past-entry on", "debug-file-directory"]:
    gdb.execute("set " + setting)
gdb.execute("catch syscall {" ".join(CALLS)}")
gdb.execute("run")
stacks = []
while gdb.selected_inferior().pid:
    frame = gdb.newest_frame()
    if int(frame.read_register("rax")) == -38:
        stacks.append([])
        while frame is not None:
            if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                stacks[-1].append(hex(frame.pc()))
            frame = frame.older()
    gdb.execute("continue")
json.dump(stacks, open("../gdb.json", "w"))
"""

COMMANDS = {
    "python3": [
        "/usr/bin/python3",
        "-BSc",
        "import sqlite3, zlib; print(sqlite3.connect('x').execute('create table t(a)'))",
    ],
    "git": ["/usr/bin/git", "add", "."],
    "sqlite3": [
        "/usr/bin/sqlite3",
        "-init",
        "/dev/null",
        "x",
        "create table t(a); insert into t values(1); select * from t",
    ],
}


def fresh_folder():
    shutil.rmtree("work", ignore_errors=True)
    run("git", "init", "-q", "work")
    for number in range(5):
        Path(f"work/{number}.txt").write_text(f"{number}\n" * 1000)
        # git looks twice at a file that has only just been changed.
        os.utime(f"work/{number}.txt", (1e9, 1e9))
    return "work"


@pytest.mark.parametrize("name", COMMANDS)
def test_stacks_equal_gdbs(name):
    require_kernel_events()
    for tool in ("gdb", "git", "setarch", COMMANDS[name][0]):
        require_tool(tool)
    settings = {"PYTHONHASHSEED": "0", "PWD": str(Path("work").resolve())}
    Path("script.py").write_text(GDB_SCRIPT)
    run(
        "gdb",
        "-nx",
        "-batch",
        "-x",
        "../script.py",
        "--args",
        *COMMANDS[name],
        cwd=fresh_folder(),
        env=settings,
    )
    theirs = json.loads(Path("gdb.json").read_text())

    picks = [word for call in CALLS for word in ("-e", f"sys_enter_{call}")]
    recording = [
        WEFT,
        "record",
        "-o",
        "../weft.trace",
        *picks,
        "--context",
        "callstack-user",
        "--",
        *COMMANDS[name],
    ]
    run("setarch", "-R", *recording, cwd=fresh_folder(), env=settings)
    assert info()["lost"] == 0
    recorded = events()
    assert len(recorded) == len(theirs) > 30
    for event, stack in zip(recorded, theirs, strict=True):
        frames = event["context"]["callstack_user"]
        assert not flags(event)
        # The loader's entry point has no table, and gdb goes on to read the arguments as frames.
        if frames[-1]["module"].startswith("ld-linux"):
            stack = stack[: len(frames)]
        assert [frame["ip"] for frame in frames] == stack
