// ThreadStates: wake-ups, births and wakers.

#include "analysis/schedule/thread_states.hpp"

namespace weft::analysis {
namespace {

/// Two channels can report one wake-up, and two CPUs' clocks can swap its two stages, but not by more.
constexpr uint64_t longest_duplicate_delay_ns = 50'000;

}  // namespace

void ThreadStates::see_wakeup(const Wakeup& event) {
  if (event.tid == CpuTurns::idle) return;
  has_wakeups_ = true;
  cpu_at(event.cpu).last_woken = event.tid;
  const Wake wake = find_waker(event);
  // The waker is running on this CPU. It may have got there by a switch between two bystanders, which the
  // trace lacks.
  if (wake.tid != 0 && cpu_at(event.cpu).turns.holder() != wake.tid && !task(wake.tid).is_recorded)
    pass_cpu(event.cpu, wake.tid, wake.tid);

  Task& woken = task(event.tid);
  Interval& interval = woken.current.interval;
  if (event.stage == Wakeup::birth) {
    const bool is_repeated = interval.state == State::runnable && interval.is_unborn;
    if (!is_repeated) start_new_thread(woken, wake);
  }
  if (woken.comm.empty()) woken.rename(event.comm);
  if (woken.is_off_cpu() && event.stage != Wakeup::birth) note_wakeup_stage(woken, event.stage);
  if (interval.state == State::unknown) {
    // A recorded thread with no events so far has been asleep since the recording began, or since the last
    // gap.
    const bool is_first = !woken.current.exists() && !woken.is_dead && marks_recorded_threads_;
    begin_interval(woken, {.state = State::blocked}, false);
    if (is_first) interval.begin_ns = std::min(std::max(first_covered_ns_, gaps_.latest_ns()), now_ns_);
    woken.is_dead = false;
  }
  if (interval.state == State::blocked) {
    interval.state = State::runnable;
    interval.is_interrupted = event.is_by_signal;
    woken.current.woken_ns = now_ns_;
    (event.stage == Wakeup::waking ? woken.waking_ns : woken.queued_ns) = now_ns_;
    // The second stage of an early wake-up must not replace the waker that the first one told.
    if (!woken.is_woken_early || event.stage != Wakeup::queued) woken.current.wake = wake;
  } else if (interval.state == State::running && event.stage == Wakeup::waking) {
    woken.is_woken_early = true;
    woken.is_woken_early_by_signal = event.is_by_signal;
    woken.current.wake = wake;
  }
}

Wake ThreadStates::find_waker(const Wakeup& event) {
  if (event.stage == Wakeup::queued || event.by == Wake::unknown) return {};
  const int64_t tid = event.waker_tid;
  if (event.by == Wake::interrupt) return {Wake::interrupt, tid};
  Task& waker = task(tid);
  if (waker.is_off_cpu() && tid != CpuTurns::idle && (waker.is_recorded || !marks_recorded_threads_)) {
    note_missed_switch(waker);
    switch_in(waker, event.cpu, false);
  }
  // In a pid namespace, the idle task shares its id with every thread outside.
  if (tid == CpuTurns::idle && (waker.comm.starts_with("swapper/") || waker.comm == "<idle>"))
    return {Wake::interrupt};
  return {event.by, tid, waker.syscalls.current()};
}

/// Until its birth, a thread counts as blocked on its creator. Its id may have been another's before.
void ThreadStates::start_new_thread(Task& task, const Wake& creation) {
  const bool is_reused = task.current.exists() || task.is_dead;
  begin_interval(task, {}, false);
  const Task* const creator = creation.by == Wake::thread ? tasks_.find(creation.tid) : nullptr;
  task = {{.tid = task.tid, .is_recorded = creator != nullptr && creator->is_recorded, .birth_ns = now_ns_}};
  if (creator != nullptr) task.syscalls.inherit(creator->syscalls);
  task.current.interval = {.thread = &task,
                           .state = State::blocked,
                           .begin_ns = is_reused ? now_ns_ : std::min(first_covered_ns_, now_ns_),
                           .is_unborn = true};
}

/// A thread is woken only once per sleep. A second wake-up means that it ran and slept again, and the trace
/// lacks those switches.
void ThreadStates::note_wakeup_stage(Task& task, Wakeup::Stage stage) {
  const auto is_long_ago = [&](std::optional<int64_t> time_ns) {
    return time_ns && ns_since(*time_ns) > longest_duplicate_delay_ns;
  };
  const bool is_waking = stage == Wakeup::waking;
  if (is_long_ago(task.queued_ns) || (is_waking && is_long_ago(task.waking_ns))) {
    note_missed_switch(task);
    begin_interval(task, {.state = State::blocked}, false);
    task.forget_wakeup();
    task.syscalls.forget();
    task.current.stack.clear();
  }
  if (std::optional<int64_t>& time_ns = is_waking ? task.waking_ns : task.queued_ns; !time_ns)
    time_ns = now_ns_;
}

}  // namespace weft::analysis
