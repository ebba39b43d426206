#include "analysis/schedule/thread_states.hpp"

#include <cerrno>
#include <utility>

namespace weft::analysis {
namespace {

// What a system call returns inside the kernel when a signal interrupts it.
constexpr int64_t first_restart_result = -512, last_restart_result = -516;

}  // namespace

void ThreadStates::see_activity(int64_t tid, int32_t cpu, Activity activity) {
  Task& own = task(tid);
  own.active_ns = now_ns_;
  // A tracepoint's time can differ slightly from the kernel's, so a tracepoint must not override a state that
  // the scheduler's events gave.
  const bool changes_state =
      activity == Activity::tracepoint ? own.state() == State::unknown : own.state() != State::running;
  if (changes_state && tid != CpuTurns::idle && (is_covered_ || has_switches_)) [[unlikely]]
    switch_in(own, cpu, false);
}

void ThreadStates::see_syscall_exit(int64_t tid, const SyscallExit& exit) {
  Task& own = task(tid);
  if (own.ended_wait.exists()) {
    report_ended_wait(own, exit.result == -EINTR ||
                               (exit.result <= first_restart_result && exit.result >= last_restart_result));
  }
  if (own.syscalls.leave(exit)) own.exec_ns = now_ns_;
  if (std::exchange(own.is_woken_early, false)) own.current.waker_stack.clear();
}

void ThreadStates::see_wait_stack(int64_t tid, RawStack& stack, Architecture machine) {
  has_stacks_ = true;
  take_wait_stack(task(tid), stack, machine);
}

void ThreadStates::take_wait_stack(Task& task, RawStack& stack, Architecture machine) {
  std::swap(task.current.stack, stack);
  const bool is_architecture_new = task.syscalls.see_stack(task.current.stack.user, machine);
  // Where the switch itself named the call, the thread has no current one.
  if (is_architecture_new && task.is_off_cpu() && task.syscalls.current() != no_syscall)
    task.current.interval.syscall = task.syscalls.current();
}

void ThreadStates::see_waiting(int64_t tid, int32_t cpu, LeaveReason reason, const WaitCall& call,
                               RawStack& stack) {
  has_stacks_ = has_switches_ = true;
  Task& own = task(tid);
  // After a gap, the thread may be in another wait than the one that it was last seen to begin.
  if (own.state() == State::unknown || gaps_.has_any_after(own.current.interval.begin_ns)) {
    switch_out(own, cpu, reason);
    own.current.waker_stack.clear();
  }
  if (!own.is_off_cpu()) return;
  set_wait_call(own, call);
  std::swap(own.current.stack, stack);
}

void ThreadStates::see_membership(int64_t tid) {
  Task& own = task(tid);
  begin_interval(own, {}, true);
  own.forget_wakeup();
  own.current.stack.clear();
}

void ThreadStates::see_resume(int64_t paused_ns) {
  int64_t begin_ns = 0;
  if (__builtin_sub_overflow(now_ns_, std::max<int64_t>(paused_ns, 0), &begin_ns)) begin_ns = INT64_MIN;
  gaps_.add(begin_ns, now_ns_, Gaps::all_cpus);
}

void ThreadStates::finish(int64_t horizon_ns) {
  now_ns_ = std::min(last_covered_ns_, horizon_ns);
  // A tracer that is attached to threads, as perf can be, sees neither their arrivals nor their last switch.
  const bool lacks_exits =
      !marks_recorded_threads_ && missed_switch_count_ * 100 > switch_count_ &&
      std::ranges::any_of(tasks_, [](const auto& entry) {
        return entry.second.has_missed_switch && (entry.second.is_followed || entry.second.is_recorded);
      });
  // After a gap, a thread's silence does not confirm its state, since it may have exited.
  for (auto& [tid, each] : tasks_) {
    begin_interval(
        each, {},
        !gaps_.touches(each.current.interval, each.active_ns) && !is_partly_seen(each) && !lacks_exits);
  }
}

ThreadSyscalls ThreadStates::syscalls_of(int64_t tid) const {
  const Task* const found = tasks_.find(tid);
  return found != nullptr ? found->syscalls : ThreadSyscalls();
}

void ThreadStates::peek(int64_t tid, const OnInterval& on_interval) const {
  const Task* const found = tasks_.find(tid);
  if (found == nullptr || found->is_dead) return;
  Interval ended = found->ended_wait.interval, current = found->current.interval;
  report(found->ended_wait, ended, current.begin_ns, true, on_interval);
  report(found->current, current, now_ns_, true, on_interval);
}

/// Ends and reports the thread's current interval. The callback may peek at this same thread, so its state
/// changes first.
void ThreadStates::begin_interval(Task& task, const Beginning& next, bool confirms_previous) {
  // A thread can lose its CPU again before its system call has said how the wait ended.
  if (task.ended_wait.exists()) {
    report_ended_wait(task,
                      task.ended_wait.interval.is_interrupted || sends_signal(task.ended_wait.wake.syscall));
  }
  Interval& interval = task.current.interval;
  Interval ended = std::exchange(interval, no_interval);
  interval.thread = &task;
  interval.state = next.state;
  interval.begin_ns = now_ns_;
  interval.cpu = next.cpu;
  if (next.is_in_call) {
    interval.syscall = task.syscalls.current();
    interval.futex = task.syscalls.futex();
  }
  interval.is_preempted = next.is_preempted;
  interval.is_uninterruptible = next.is_uninterruptible;
  if (ended.state != State::running && !ended.is_preempted) ended.cpu = next.cpu;
  if (!task.is_dead) report(task.current, ended, now_ns_, confirms_previous, on_interval_);
}

void ThreadStates::report_ended_wait(Task& task, bool is_interrupted) {
  Interval ended = std::exchange(task.ended_wait.interval, no_interval);
  ended.is_interrupted = is_interrupted;
  report(task.ended_wait, ended, task.current.interval.begin_ns, true, on_interval_);
}

/// `pending` has the stacks and the wake-up of `interval`, which is a copy that this changes.
void ThreadStates::report(const PendingInterval& pending, Interval& interval, int64_t end_ns,
                          bool is_confirmed, const OnInterval& on_interval) const {
  if (interval.thread == nullptr) return;
  interval.end_ns = end_ns;
  if (interval.state == State::blocked || interval.state == State::runnable) {
    interval.stack = pending.stack.empty() ? pending.loan.stack : &pending.stack;
    if (interval.state == State::runnable && !interval.is_preempted) {
      interval.wake = pending.wake;
      interval.wake.stack = pending.waker_stack.empty() ? pending.loan.waker_stack : &pending.waker_stack;
      interval.state = State::blocked;
      interval.end_ns = pending.woken_ns;
      report_around_gaps(interval, true, on_interval);
      interval.state = State::runnable;
      interval.begin_ns = std::exchange(interval.end_ns, end_ns);
    }
  }
  report_around_gaps(interval, is_confirmed, on_interval);
}

void ThreadStates::report_around_gaps(const Interval& interval, bool is_confirmed,
                                      const OnInterval& on_interval) const {
  if (has_omitted()) [[unlikely]]
    return report_around_omitted(interval, is_confirmed, on_interval);
  if (!is_confirmed || gaps_.has_any_after(interval.begin_ns))
    return gaps_.split(interval, is_confirmed, on_interval);
  if (interval.end_ns > interval.begin_ns) on_interval(interval);
}

const OmittedStretches& ThreadStates::omitted_for(int64_t tid) const {
  static const OmittedStretches none;
  if (!has_omitted()) return none;
  const Task* const found = tasks_.find(tid);
  return omitted_by_trace_[found != nullptr ? found->trace.value_or(usual_trace_) : usual_trace_];
}

void ThreadStates::report_around_omitted(const Interval& interval, bool is_confirmed,
                                         const OnInterval& on_interval) const {
  const int64_t tid = interval.thread->tid;
  const OmittedStretches& omitted = omitted_for(tid);
  Interval whole = interval;
  int64_t known_from_ns = INT64_MIN, known_until_ns = INT64_MAX;
  if (const std::optional<int64_t> since_ns = omitted.omitted_since_ns(tid, interval.end_ns)) {
    // It lasted until then, as nothing ended it sooner. What seems to end it belongs to a later interval.
    known_until_ns = *since_ns;
    is_confirmed = !gaps_.touches(interval, interval.begin_ns);
    whole.wake = {};
    whole.is_interrupted = false;
  }
  // Nothing says who had the CPU meanwhile.
  if (interval.state == State::runnable && interval.begin_ns < known_until_ns)
    known_from_ns =
        omitted.last_omitted_ns(tid, interval.begin_ns, std::min(interval.end_ns, known_until_ns));

  gaps_.split(whole, is_confirmed, [&](const Interval& piece) {
    const auto give = [&](Interval part, int64_t begin_ns, int64_t end_ns) {
      part.begin_ns = std::max(begin_ns, piece.begin_ns);
      part.end_ns = std::min(end_ns, piece.end_ns);
      if (part.begin_ns < part.end_ns) on_interval(part);
    };
    give({.thread = piece.thread}, INT64_MIN, known_from_ns);
    give(piece, known_from_ns, known_until_ns);
    give({.thread = piece.thread}, known_until_ns, INT64_MAX);
  });
}

}  // namespace weft::analysis
