#include "analysis/explain/history.hpp"

#include "analysis/explain/causes.hpp"

namespace weft::analysis {

PastInterval PastInterval::of(const Interval& interval, StackTable& stacks) {
  Wake wake = interval.state == State::blocked ? interval.wake : Wake();
  const Interrupt interrupt = identify_interrupt(wake, stacks);
  const bool has_waker = wake.by == Wake::thread;
  return {.begin_ns = interval.begin_ns,
          .end_ns = interval.end_ns,
          .uncut_end_ns = interval.end_ns,
          .tid = interval.thread->tid,
          .waker = has_waker ? wake.tid : 0,
          .interrupt = interrupt,
          .futex = interval.state == State::blocked ? interval.futex : Futex(),
          .stack = interval.state == State::unknown ? no_stack : stacks.add(interval.stack),
          .waker_stack = has_waker ? stacks.add(wake.stack) : no_stack,
          .cpu = interval.cpu,
          .syscall = interval.syscall,
          .waker_syscall = wake.syscall,
          .state = interval.state,
          .has_waker = has_waker,
          .is_preempted = interval.is_preempted,
          .is_uninterruptible = interval.is_uninterruptible,
          .is_interrupted = interval.is_interrupted && interval.state == State::blocked,
          .is_unborn = interval.is_unborn,
          .is_stack_borrowed = interval.is_stack_borrowed,
          .is_outside_syscall = interval.is_outside_syscall};
}

PastInterval RecentActivity::remember(const Interval& interval) {
  PastInterval past = PastInterval::of(interval, stacks);
  gil_waits.complete(interval, past);
  gil_waits.remember(past);
  intervals.add(past.tid, past);
  if (past.futex.is_given && past.has_waker && !past.is_interrupted && !past.has_timed_out) {
    const Thread* const waker = schedule.thread(past.waker);
    releases.add(static_cast<int64_t>(past.futex.address),
                 {past.end_ns, past.waker, waker != nullptr ? waker->pid : 0, past.tid, interval.thread->pid,
                  past.waker_stack});
  }
  return past;
}

void RecentActivity::for_each_interval(int64_t tid, int64_t begin_ns, int64_t end_ns,
                                       const std::function<void(const PastInterval&)>& on_interval) {
  int64_t covered_ns = begin_ns;
  for (const PastInterval& interval : intervals.after(tid, begin_ns)) {
    if (interval.begin_ns >= end_ns) return;
    on_interval(interval);
    covered_ns = interval.end_ns;
  }
  if (covered_ns >= end_ns) return;
  schedule.peek(tid, [&](const Interval& interval) {
    if (interval.begin_ns >= end_ns || interval.end_ns <= covered_ns) return;
    PastInterval past = PastInterval::of(interval, stacks);
    gil_waits.complete(interval, past);
    on_interval(past);
  });
}

Thread RecentActivity::thread(int64_t tid) const {
  const Thread* const known = schedule.thread(tid);
  return known != nullptr ? *known : Thread{.tid = tid};
}

}  // namespace weft::analysis
