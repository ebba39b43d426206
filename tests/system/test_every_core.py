"""Large traces are printed, tabulated and profiled on several cores, with the results of one."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, WEFT, info, run, weft
from kernel_support import require
from python_support import python
from tracepoint_support import compile_program

ON_ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]
# With a limit, one printer does all the work.
BY_ONE_PRINTER = ["--limit", 10**9]
LEAST_SHARED_BYTES = 4 << 20

PROGRAM = r"""
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/trace.h>
static char text[3001];
static int rounds;
__attribute__((noinline)) static void descend(int depth, int round) {
  if (depth > 0) descend(depth - 1, round);
  /* Some stretches of events are far larger than others. */
  if (depth == 0) WEFT_EVENT(test, step, (round, round), (text, round / 1000 == 3 ? text : "short"));
  if (depth == 0 && round % 4 == 0) getppid();
}
static void* work(void* unused) {
  for (int round = 0; round < rounds; ++round) descend(round % 7, round);
  return unused;
}
int main(int count, char** arguments) {
  rounds = atoi(arguments[count - 1]);
  memset(text, 'x', sizeof text - 1);
  pthread_t threads[3];
  for (int index = 0; index < 3; ++index) pthread_create(&threads[index], NULL, work, NULL);
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
}
"""


def record(rounds, *options):
    Path("busy.c").write_text(PROGRAM)
    built = Path(compile_program("gcc", "-O0", "busy.c"))
    weft("record", *options, "--", built, rounds)
    assert sum(path.stat().st_size for path in Path("weft.trace").iterdir()) > LEAST_SHARED_BYTES
    return built


def check_report(*options):
    shared, alone = weft("report", *options), weft("report", *BY_ONE_PRINTER, *options)
    # pytest would take minutes to show how two such texts differ.
    is_same = shared.stdout == alone.stdout
    assert is_same and shared.stderr == alone.stderr, options
    return shared


def test_system_calls_keep_their_lines_in_each_format():
    require("tracefs")
    record(12_000, "--blocking", "-e", "raw_syscalls")
    assert check_report().stdout.count("getppid") >= 9000
    for options in (
        ["--reverse"],
        ["--format", "jsonl"],
        ["--format", "csv", "--fields", "round"],
        ["-e", "test"],
    ):
        check_report(*options)
    weft("convert", "-o", "packed.dat")
    run("trace-cmd", "convert", "-i", "packed.dat", "-o", "plain.dat", "--compression", "none")
    assert Path("plain.dat").stat().st_size > LEAST_SHARED_BYTES
    check_report("plain.dat")


def test_losses_damage_and_missing_programs_are_each_reported_once():
    built = record(8000, "--blocking", "--context", "callstack-user")
    built.unlink()
    largest = max(Path("weft.trace").iterdir(), key=lambda path: path.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(b"\xff" * 200_000)
    said = check_report().stderr
    assert said.count(built.name) == 1 and largest.name in said
    check_report("--format", "jsonl", "--losses")


@pytest.mark.unsanitized
def test_a_low_limit_on_descriptors_loses_nothing():
    record(12_000, "--blocking")
    assert run("prlimit", "--nofile=4", WEFT, "report", "--strict").stdout.count("\n") == 36_000


def test_a_reader_of_the_text_can_leave_early():
    record(12_000, "--blocking")
    with subprocess.Popen([WEFT, "report"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"test:step" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)


@pytest.mark.parametrize("options", [[], ["--by", "thread"], ["--weight", "round"]])
def test_a_profile_does_not_depend_on_the_cores(options):
    record(7000, "--blocking", "--context", "callstack-user")
    command = [WEFT, "profile", "--tree", *options]
    assert run(*command).stdout == run(*ON_ONE_CPU, *command).stdout
    total = 3 * sum(range(7000)) if "--weight" in options else 21_000
    assert json.loads(run(*command, "--json").stdout)["total"] == total


def test_arrow_and_numpy_have_every_row_in_order():
    record(70_000, "--blocking")
    script = f"""
        sys.path.append({str(SOURCE / "tests/system")!r})
        from arrow_support import *
        import json
        reader = weft.open("weft.trace")
        rows = rows_of(reader.arrow("test:step", ["time_ns", "tid", "round"]))
        columns = reader.columns("test:step")
        texts = [(event.time_ns, event["text"]) for event in reader]
        assert texts == list(zip(columns["time_ns"].tolist(), columns["text"].tolist()))
        assert all([row[name] for row in rows] == columns[name].tolist() for name in rows[0])
        # A stream can be dropped while its threads are at work.
        capsule = reader.arrow("test:step").__arrow_c_stream__()
        stream, first = stream_in(capsule), Array()
        assert stream.get_next(byref(stream), byref(first)) == 0 and first.length > 0
        first.release(byref(first))
        del stream, capsule
        print(json.dumps(len(rows)))
    """
    assert json.loads(python(script).stdout) == info()["events"] == 210_000
