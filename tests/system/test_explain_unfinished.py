"""Spans whose whole length the trace does not have."""

import os
import re
import time
from pathlib import Path

import pytest
from explain_support import Timeline, explain
from harness import events, program, weft
from kernel_support import require
from omitted_switches import needs_every_switch
from probe_support import build
from stack_support import require_kernel_events
from tracepoint_support import compile_program, started

SERVICE = program("stuck_service")
STALL_NS, AFTERWARDS_NS = 30_000_000, 300_000_000


def unfinished(*arguments):
    """The one span that has no end, once its kind's statistics are seen to leave it out."""
    result = explain(*arguments)
    (span,) = (span for span in result["spans"] if span.get("unfinished"))
    (kind,) = result["kinds"]
    assert (kind["count"], kind["unfinished"]) == (5, 1)
    assert kind["max_ns"] == max(each["duration_ns"] for each in result["spans"] if each is not span)
    assert not any("Left out" in note for note in result["notes"])
    return span


def stall_ns(span):
    return sum(
        part["ns"] for part in span["parts"] if (part["cause"], part.get("function")) == ("sleep", "stall")
    )


def check_ends_with_its_function(span):
    assert stall_ns(span) >= STALL_NS
    assert span["begin_ns"] + span["duration_ns"] <= events()[-1]["ts"] - AFTERWARDS_NS


@pytest.mark.parametrize("how", ["exit", "exec", "longjmp"])
@needs_every_switch
def test_a_span_lasts_no_longer_than_its_thread_program_or_frame(how):
    require_kernel_events()
    weft("record", "--explain", "--", SERVICE, how)
    check_ends_with_its_function(unfinished())
    text = weft("explain").stdout
    assert "; 1 more unfinished" in text and re.search(r"id=5 +at least \d", text)


@needs_every_switch
def test_a_probed_call_that_is_left_by_longjmp():
    require_kernel_events()
    require("uprobes")
    weft("record", "--explain", "--no-tracepoints", "--probe", "serve", "--", SERVICE, "longjmp")
    check_ends_with_its_function(unfinished())


@pytest.mark.parametrize("is_paused", [False, True])
@needs_every_switch
def test_a_span_that_hangs_lasts_as_long_as_the_recording(tmp_path, is_paused):
    require_kernel_events()
    sessions = {"WEFT_SESSIONS": os.fspath(tmp_path)}
    with started("sh", "-c", f"read _; exec {SERVICE} hang") as service:
        options = ["--explain", "--no-tracepoints", "--probe", f"{SERVICE}:serve", "-p", service.pid]
        weft("start", "stuck", *options, "-o", "weft.trace", env=sessions)
        try:
            print(file=service.stdin, flush=True)
            assert service.stdout.readline() == "ready\n"
            time.sleep(0.3)
            weft("snapshot", "-o", "taken", env=sessions)
            if is_paused:
                weft("pause", env=sessions)
                paused_ns = time.monotonic_ns()
                time.sleep(0.1)
        finally:
            weft("stop", env=sessions)
    span = unfinished("weft.trace")
    assert stall_ns(span) >= stall_ns(unfinished("taken")) > 100_000_000
    assert not is_paused or span["begin_ns"] + span["duration_ns"] <= paused_ns


def spans(timeline):
    timeline.write()
    return [(span["duration_ns"], span.get("unfinished", False)) for span in explain()["spans"]]


def test_without_the_scheduler_it_lasts_until_the_last_event_of_its_process():
    timeline = Timeline()
    del timeline.events["sched:sched_switch"]
    timeline.add(100, 1, "app:work_begin", 1)
    timeline.add(200, 2, "app:step_begin", 2)
    timeline.add(900, 2, "app:step_end")
    timeline.add(5000, 0, "raw_syscalls:sys_exit", 0, 0)
    assert spans(timeline) == [(800, True), (700, False)]
    assert "app:work   1 unfinished span;" in weft("explain").stdout


def test_beginnings_that_were_recorded_alone_are_not_unfinished():
    timeline = Timeline()
    del timeline.events["app:work_end"]
    timeline.add(100, 1, "app:work_begin", 1)
    timeline.add(900, 1, "app:work_begin", 2)
    assert spans(timeline) == []


@pytest.mark.parametrize(("ender", "state"), [(1, "running"), (2, "unknown")])
def test_a_keyed_span_has_its_threads_time_unless_its_kind_changes_threads(ender, state):
    timeline = Timeline()
    timeline.switch(10, 0, 1)
    timeline.add(20, 1, "app:job_begin", 1)
    timeline.add(30, ender, "app:job_end", 1, cpu=ender - 1)
    timeline.add(100, 1, "app:job_begin", 2)
    timeline.switch(1100, 1, 0)
    assert spans(timeline) == [(1000, True), (10, False)]
    assert [part["state"] for part in explain()["spans"][0]["parts"]] == [state]


def test_a_span_that_ends_at_a_tail_call_has_a_least_duration():
    probes = {"probe:f_begin": ("weft:span-begin", ""), "probe:f_end": ("weft:span-end", "tail_call")}
    timeline = Timeline(more_events=probes)
    for begin, end, is_tail_call in [(100, 400, 1), (500, 600, 0)]:
        timeline.add(begin, 1, "probe:f_begin")
        timeline.add(end, 1, "probe:f_end", is_tail_call)
    timeline.write()
    result = explain()
    assert [span.get("tail_call") for span in result["spans"]] == [True, None]
    assert (result["kinds"][0]["count"], result["kinds"][0]["tail_calls"]) == (2, 1)
    text = weft("explain").stdout
    assert "max at least 300 ns" in text and "up to a tail call" in text


def longest_unfinished_ns():
    return max(span["duration_ns"] for span in explain()["spans"] if span.get("unfinished"))


@pytest.mark.unsanitized
def test_a_call_that_hangs_is_found_though_an_exception_has_left_another():
    require("bpf")
    Path("calls.cpp").write_text("""#include <thread>
        #include <unistd.h>
        extern "C" __attribute__((noipa)) int work(int k) { if (k < 0) throw k; if (k > 0) pause(); return k; }
        __attribute__((noipa)) void safely(int k) { try { work(k); } catch (int) {} }
        int main() { safely(-1); safely(0); std::thread(work, 1).detach(); usleep(600000); _exit(0); }""")
    weft("record", "--explain", "--probe", "work", "--", build("g++ -O2 -g", "calls.cpp"))
    assert longest_unfinished_ns() > AFTERWARDS_NS


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("work", "earlier_throws"),
    [
        (
            "if (k == 0) throw k; if (k < 2) return work(0); try { work(1); } catch (int) {} return pause();",
            0,
        ),
        ("if (k < 0) throw k; if (k == 0) return k; work(0); return pause();", 2),
    ],
    ids=["catches what its inner calls throw", "has called itself"],
)
def test_only_the_outer_of_nested_calls_hangs(work, earlier_throws):
    require("bpf")
    Path("nested.cpp").write_text(f"""#include <thread>
        #include <unistd.h>
        extern "C" int work(int k) {{ {work} }}
        int main() {{ for (int round = 0; round < {earlier_throws}; ++round) try {{ work(-1); }} catch (int) {{}}
          std::thread(work, 2).detach(); usleep(600000); _exit(0); }}""")
    weft("record", "--explain", "--probe", "work", "--", build("g++ -O0 -g", "nested.cpp"))
    assert [span["fields"]["k"] for span in explain()["spans"] if span["duration_ns"] > AFTERWARDS_NS] == [2]


@pytest.mark.unsanitized
def test_a_scope_that_hangs_is_found_though_a_longjmp_has_left_another():
    require("bpf")
    Path("jumps.c").write_text("""#include <setjmp.h>
        #include <unistd.h>
        #include <weft/trace.h>
        static jmp_buf place;
        static void work(int k) { WEFT_SPAN(test, work); if (k == 0) longjmp(place, 1); if (k == 2) usleep(600000), _exit(0); }
        int main(void) { for (volatile int k = 0;; ++k) if (setjmp(place) == 0) work(k); }""")
    weft("record", "--explain", "--", compile_program("gcc", "-O0", "-g", "jumps.c"))
    assert longest_unfinished_ns() > AFTERWARDS_NS


@pytest.mark.unsanitized
def test_a_coroutine_that_is_never_resumed_stays_open():
    require("bpf")
    Path("job.cpp").write_text("""#include <coroutine>
        #include <unistd.h>
        #include <weft/trace.h>
        struct Task {
          struct promise_type {
            Task get_return_object() { return {}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
          };
        };
        Task job(bool hangs) { WEFT_SPAN(test, job); if (hangs) co_await std::suspend_always(); }
        int main() { job(false); job(true); usleep(600000); }""")
    weft("record", "--explain", "--", compile_program("g++", "-std=c++20", "-O2", "-g", "job.cpp"))
    assert longest_unfinished_ns() > AFTERWARDS_NS


@pytest.mark.unsanitized
def test_a_call_in_a_suspended_fibre_is_not_given_the_schedulers_sleep():
    require("bpf")
    Path("fibres.c").write_text("""#include <ucontext.h>
        #include <unistd.h>
        static ucontext_t scheduler, fibres[2];
        static char stacks[2][1 << 16];
        __attribute__((noipa)) int job(int index) { return swapcontext(&fibres[index], &scheduler) + index; }
        int main(void) {
          for (int index = 0; index < 2; ++index) {
            getcontext(&fibres[index]);
            fibres[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[0]};
            fibres[index].uc_link = &scheduler;
            makecontext(&fibres[index], (void (*)(void))job, 1, index);
            swapcontext(&scheduler, &fibres[index]);
          }
          for (int index = 0; index < 2; ++index) { usleep(30000); swapcontext(&scheduler, &fibres[index]); }
        }""")
    weft("record", "--explain", "--probe", "job", "--", build("gcc -O2 -g", "fibres.c"))
    spans = explain()["spans"]
    assert len(spans) == 2
    assert not [part for span in spans for part in span["parts"] if part["cause"] == "sleep"]
