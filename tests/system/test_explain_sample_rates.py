"""How often --explain samples through BPF, and what it makes of few samples."""

import os
import sys
import time
from pathlib import Path

import pytest
from explain_support import explain
from harness import events, weft
from kernel_support import require
from test_attach import attached
from tracepoint_support import compile_program, started, wait_until


def test_a_service_is_sampled_less_often_while_it_is_busy():
    require("bpf")

    def periods():
        with started("sh", "-c", "read line; while :; do :; done") as process:
            with attached(process.pid, "--explain"):
                process.stdin.write("\n")
                process.stdin.flush()
                time.sleep(0.6)
            process.kill()
        return [round(event["fields"]["period_ns"], -6) for event in events("-e", "cpu:sample")]

    # On a busy machine it may get too little of a CPU.
    wait_until(lambda: (found := periods()) and (found[0], found[-1]) == (1_000_000, 10_000_000))


@pytest.mark.parametrize(("depth", "last_period_ns"), [(5, 1_000_000), (40, 3_000_000)])
def test_deep_python_stacks_are_sampled_less_often(depth, last_period_ns):
    require("bpf")
    script = f"""import os, time
def work(depth):
    while depth == 0 and time.process_time() < 0.5: pass
    work(depth - 1) if depth else os._exit(0)
work({depth})"""

    def last_period():
        weft("record", "--explain", "--", "/usr/bin/python3", "-c", script)
        return round(events("-e", "cpu:sample")[-1]["fields"]["period_ns"], -6)

    # On a busy machine it may get too little of a CPU.
    wait_until(lambda: last_period() == last_period_ns)


def test_page_faults_are_found_by_their_count_where_samples_are_rare():
    require("bpf")
    Path("storm.c").write_text("""#include <sys/mman.h>
        #include <weft/trace.h>
        static void compute(void) { for (volatile int step = 0; step < 2000000; ++step) {} }
        static void touch(char* pages) { for (int at = 0; at < 16 << 20; at += 4096) pages[at] = 1; }
        int main(void) {
          for (int round = 0; round < 60; ++round) {
            char* pages = mmap(0, 16 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(pages, 16 << 20, MADV_NOHUGEPAGE);
            WEFT_SPAN(test, storm);
            touch(pages);
            compute();
            munmap(pages, 16 << 20);
          }
        }""")
    weft("record", "--explain", "--sample", "99", "--", compile_program("gcc", "-O0", "-g", "storm.c"))
    running = [
        part for span in explain("--top", "60")["spans"] for part in span["parts"] if part.get("page_faults")
    ]
    assert running
    # A slower machine's spans may all be too long for their faults to account for them.
    for part in running:
        assert part["cause"] == "faults" or part["ns"] >= 2000 * part["page_faults"]


def test_no_two_neighbouring_cpus_are_sampled_in_step():
    require("bpf")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    spin = f"import os\nfor cpu in {cpus}: os.sched_setaffinity(0, [cpu]); sum(range(3_000_000))"
    weft("record", "--explain", "--", sys.executable, "-c", spin)
    periods = {event["cpu"]: event["fields"]["period_ns"] for event in events("-e", "cpu:sample")}
    assert len({periods[cpu] for cpu in cpus}) == len(cpus)
