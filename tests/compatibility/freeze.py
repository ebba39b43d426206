"""Stores what this release writes and offers, for test_compatibility.py to hold every later release to.

Usage: /usr/bin/python3 tests/compatibility/freeze.py RELEASE, after scripts/test. A stored folder is never changed.
"""

import json
import lzma
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "system"))

from compatibility_support import answers_of, interface  # noqa: E402
from harness import in_guest  # noqa: E402
from tracepoint_support import compile_program  # noqa: E402

# In the guest, so that the traces say nothing of this machine. The program is deleted before it runs, so a trace
# with stacks takes a copy; those stacks are cut before they reach libc.
SCRIPT = """
export WEFT_USER_EVENTS=0; out=$PWD; cp subject /dev/shm; cd /dev/shm
weft record -o tracepoints -- ./subject
weft record -o flight --overwrite --buffer 4K -- ./subject 2000
weft record -o kernel -e sched_switch -e sys_enter_clock_nanosleep --context callstack-kernel -- ./subject
weft record -o probes -u order --probe price -- ./subject
weft record -o converted.dat -e sched_switch -- ./subject
weft convert converted.dat -o converted.ctf
weft itrace -o instructions -u order price --calls 2 -- ./subject
weft itrace -o registers -u order --registers price -- ./subject
exec 3< subject; rm subject
weft record -o stacks -u order --context callstack-user --stack-depth 2 -- sh -c 'exec /proc/self/fd/3'
weft record -o explain --explain --stack-depth 1 -- /proc/self/fd/3
find explain/weft/binaries -type f -size -20k -delete  # The vDSO is not ours.
mkdir $out/traces; cp -r * $out/traces
"""


def without_owner(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main():
    folder = HERE / sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        options = ["-O1", "-Wl,--strip-debug,--gc-sections", HERE / "subject.c"]
        compile_program("gcc", *options, output=scratch / "subject")
        in_guest(SCRIPT, scratch)
        traces = sorted((scratch / "traces").iterdir())
        answers = {trace.name: answers_of(trace) for trace in traces}
        folder.mkdir()
        with tarfile.open(folder / "traces.tar.xz", "w:xz") as archive:
            for trace in traces:
                archive.add(trace, trace.name, filter=without_owner)
    (folder / "answers.json.xz").write_bytes(lzma.compress(json.dumps(answers).encode()))
    (folder / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(interface())))


if __name__ == "__main__":
    main()
