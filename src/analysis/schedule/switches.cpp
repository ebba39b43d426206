// ThreadStates: threads that leave a CPU or get one, and the switches that a trace turns out to lack.

#include <utility>

#include "analysis/schedule/thread_states.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_dead_threads = 4096;
constexpr uint64_t max_repetition_delay_ns = 50'000;

}  // namespace

void ThreadStates::see_switch(const CpuSwitch& event) {
  const int64_t prev_tid = event.prev_tid, next_tid = event.next_tid;
  has_switches_ = true;
  cover_now();
  Cpu& cpu = cpu_at(event.cpu);
  Task* const prev = prev_tid != CpuTurns::idle ? &task(prev_tid) : nullptr;
  // Two channels can have recorded the same switch. Where switches are omitted, a later one can look the
  // same.
  const bool is_recent =
      !has_omitted() || ns_since(std::exchange(cpu.last_switch_ns, now_ns_)) < max_repetition_delay_ns;
  const bool is_repeated = std::exchange(cpu.last_prev_tid, prev_tid) == prev_tid && is_recent &&
                           cpu.turns.holder() == next_tid &&
                           (prev == nullptr || prev->state() != State::running);
  if (!is_repeated) {
    // Of a thread that came and went among omitted events, a trace can have just the arrival.
    if (has_omitted() && cpu.turns.holder() != prev_tid)
      note_missed_switch_out(cpu.turns.holder(), event.cpu);
    if (event.held_ns) {
      if (*event.held_ns != 0) cpu.turns.pass_unseen(prev_tid, now_ns_ - *event.held_ns);
    } else if (marks_recorded_threads_ && prev != nullptr && may_hide_other_threads(*prev, event.reason)) {
      cpu.turns.forget_holder();
    }
    pass_cpu(event.cpu, prev_tid, next_tid);
  }
  if (!marks_recorded_threads_) note_followed_threads(prev_tid, next_tid);
  if (prev != nullptr) {
    prev->rename(event.prev_comm);
    // A thread that has left the recorded cgroup is a bystander, of which the trace has only some switches.
    if (event.held_ns && prev->is_recorded) {
      begin_interval(*prev, {}, false);
    } else if (!is_repeated) {
      switch_out(*prev, event.cpu, event.reason);
    }
    if (event.call && prev->is_off_cpu()) set_wait_call(*prev, *event.call);
    if (event.stack != nullptr) {
      has_stacks_ = prev->is_recorded = true;
      // Another tracer's stack may be a single address because frame pointers were missing, so it cannot show
      // that the thread is a 32-bit one.
      marks_recorded_threads_ ? take_wait_stack(*prev, *event.stack, event.machine)
                              : std::swap(prev->current.stack, *event.stack);
    }
  }
  if (next_tid == CpuTurns::idle || is_repeated) return;
  Task& next = task(next_tid);
  next.rename(event.next_comm);
  switch_in(next, event.cpu, true);
}

void ThreadStates::see_switch_out(int64_t tid, int32_t cpu, LeaveReason reason) {
  has_switches_ = true;
  Task& own = task(tid);
  if (own.is_dead || (own.is_off_cpu() && reason != LeaveReason::exit)) return;
  if (cpu >= 0) pass_cpu(cpu, tid, CpuTurns::nobody_known);
  switch_out(own, cpu, reason);
}

void ThreadStates::see_switch_in(int64_t tid, int32_t cpu) {
  has_switches_ = true;
  Task& own = task(tid);
  if (own.is_running_on(cpu)) return;
  if (cpu < 0) return switch_in(own, cpu, true);
  // Only a recorded thread's leaving is reported, so whoever else was seen last may have gone long ago.
  cpu_at(cpu).last_prev_tid = CpuTurns::nobody_known;
  if (own.state() == State::running) begin_interval(own, {}, false);
  CpuTurns& turns = cpu_at(cpu).turns;
  const int64_t holder = turns.holder();
  turns.pass(own.current.interval.is_preempted ? holder : CpuTurns::nobody_known, tid, now_ns_);
  note_missed_switch_out(holder, cpu);
  switch_in(own, cpu, true);
}

/// Without `is_switch_seen`, some other event shows that the thread is running.
void ThreadStates::switch_in(Task& task, int32_t cpu, bool is_switch_seen) {
  Interval& interval = task.current.interval;
  throttles_.end_wait(task.tid, now_ns_);
  if (interval.state == State::blocked && task.is_woken_early) {
    interval.state = State::runnable;
    interval.is_interrupted = task.is_woken_early_by_signal;
    task.current.woken_ns = interval.begin_ns;
  }
  if (task.current.site != 0 && is_switch_seen && task.is_off_cpu()) share_stacks_at_site(task);
  task.current.site = 0;
  if (gaps_.has_any_after(interval.begin_ns)) task.syscalls.forget();
  if (interval.state == State::running) note_missed_switch(task);
  if (is_switch_seen && task.syscalls.current() != no_syscall && interval.state == State::runnable &&
      !interval.is_preempted) {
    // The wait is reported once its system call returns.
    interval.cpu = cpu;
    std::swap(task.current, task.ended_wait);
    interval = {.thread = &task, .state = State::running, .begin_ns = now_ns_, .cpu = cpu};
  } else {
    begin_interval(task, {.state = State::running, .cpu = cpu},
                   is_switch_seen && interval.state != State::running);
  }
  task.is_dead = false;
  task.forget_wakeup();
  task.current.stack.clear();
  task.current.waker_stack.clear();
  task.current.loan = {};
}

void ThreadStates::switch_out(Task& task, int32_t cpu, LeaveReason reason) {
  // If the end of the previous wait was not seen, its wake-up must not be applied to this one.
  if (task.is_off_cpu()) {
    task.forget_wakeup();
    note_missed_switch(task);
  }
  const bool is_preempted = reason == LeaveReason::preempted;
  begin_interval(task,
                 {.state = is_preempted ? State::runnable : State::blocked,
                  .cpu = cpu,
                  .is_in_call = true,
                  .is_preempted = is_preempted,
                  .is_uninterruptible = reason == LeaveReason::uninterruptible_sleep},
                 task.is_running_on(cpu));
  task.current.site = 0;
  task.is_dead = reason == LeaveReason::exit;
  if (task.is_dead) note_exit(task);
}

void ThreadStates::set_wait_call(Task& task, const WaitCall& call) {
  task.current.interval.syscall = call.syscall;
  task.current.interval.is_outside_syscall = call.syscall == no_syscall;
  task.current.interval.futex = call.futex;
  task.current.site = call.site;
}

/// For a wait that has just ended.
void ThreadStates::share_stacks_at_site(Task& task) const {
  PendingInterval& wait = task.current;
  // A thread can be preempted anywhere in a system call.
  if (wait.interval.is_preempted || wait.interval.state != State::runnable) return;
  const WaitSites::Wait ended = {.site = wait.site,
                                 .futex = wait.interval.futex.address,
                                 .begin_ns = wait.interval.begin_ns,
                                 .end_ns = now_ns_,
                                 .wake = wait.wake,
                                 .stack = wait.stack,
                                 .waker_stack = wait.waker_stack};
  if (wait.stack.empty()) {
    wait.loan = task.sites.lend(ended);
    wait.interval.is_stack_borrowed = wait.loan.stack != nullptr;
  } else {
    task.sites.remember(ended);
  }
}

/// A dead thread is kept for a while, since other threads' intervals still refer to it by its id.
void ThreadStates::note_exit(Task& task) {
  task.current.interval = no_interval;
  task.sites = {};
  task.syscalls.forget();
  dead_tids_.push_back(task.tid);
  if (dead_tids_.size() <= max_dead_threads) return;
  const Task* const oldest = tasks_.find(dead_tids_.front());
  dead_tids_.pop_front();
  if (oldest != nullptr && oldest->is_dead && oldest != &task) tasks_.erase(oldest->tid);
}

void ThreadStates::pass_cpu(int32_t cpu, int64_t prev_tid, int64_t next_tid) {
  CpuTurns& turns = cpu_at(cpu).turns;
  const int64_t holder = turns.holder();
  turns.pass(prev_tid, next_tid, now_ns_);
  if (holder != prev_tid) note_missed_switch_out(holder, cpu);
}

const CpuTurns& ThreadStates::turns_of(int32_t cpu) const {
  static const CpuTurns none;
  return cpu >= 0 && cpu < cpu_count() ? cpus_[cpu].turns : none;
}

/// For a thread whose events are impossible without a switch that the trace lacks.
void ThreadStates::note_missed_switch(Task& task) {
  if (gaps_.has_any_after(task.current.interval.begin_ns) || omitted_for(task.tid).contains(now_ns_)) return;
  task.has_missed_switch = true;
  ++missed_switch_count_;
}

/// Called when another thread appears on the CPU that this thread was thought to be running on.
void ThreadStates::note_missed_switch_out(int64_t tid, int32_t cpu) {
  if (tid == CpuTurns::idle || tid == CpuTurns::nobody_known) return;
  Task* const found = tasks_.find(tid);
  if (found == nullptr || !found->is_running_on(cpu)) return;
  note_missed_switch(*found);
  begin_interval(*found, {}, false);
}

/// A bystander that seems to have run for long and now sleeps may have run twice, with other threads between.
bool ThreadStates::may_hide_other_threads(const Task& prev, LeaveReason reason) const {
  constexpr uint64_t long_turn_ns = 1'000'000;
  return !prev.is_recorded && reason != LeaveReason::preempted &&
         ns_since(prev.current.interval.begin_ns) > long_turn_ns;
}

/// If another tracer followed only some threads, each switch in the trace involves a followed thread. So if
/// one of its two threads is known not to be followed, the other one is.
void ThreadStates::note_followed_threads(int64_t prev_tid, int64_t next_tid) {
  if (prev_tid != CpuTurns::idle && next_tid != CpuTurns::idle) ++switch_count_;
  for (const auto& [one, other] : {std::pair(prev_tid, next_tid), std::pair(next_tid, prev_tid)}) {
    if (one == CpuTurns::idle || task(one).is_followed) continue;
    const bool is_other_unfollowed =
        other == CpuTurns::idle || (task(other).has_missed_switch && !task(other).is_followed);
    task(one).is_followed = is_other_unfollowed;
  }
}

/// A kernel omits the occasional switch, but following only some threads omits many. The threshold is 1%.
bool ThreadStates::is_partly_seen(const Thread& thread) const {
  return !marks_recorded_threads_ && missed_switch_count_ > 1 && missed_switch_count_ * 100 > switch_count_ &&
         !thread.is_followed && !thread.is_recorded;
}

}  // namespace weft::analysis
