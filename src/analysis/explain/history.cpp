#include "analysis/explain/history.hpp"

#include "analysis/explain/causes.hpp"

namespace weft::analysis {

PastInterval PastInterval::of(const Interval& interval, StackTable& stacks) {
  Wake wake = interval.state == State::blocked ? interval.wake : Wake();
  const std::string_view interrupt = identify_interrupt(wake, stacks);
  const bool has_waker = wake.by == Wake::thread;
  return {.begin_ns = interval.begin_ns,
          .end_ns = interval.end_ns,
          .waker = has_waker ? wake.tid : 0,
          .interrupt = interrupt,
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
          .is_unborn = interval.is_unborn};
}

}  // namespace weft::analysis
