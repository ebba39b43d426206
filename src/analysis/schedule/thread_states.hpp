#pragma once

// The state machine that follows each thread from running to blocked to runnable, and reports the intervals.
// It knows nothing of traces: Schedule turns their events into its inputs.
//
//   thread_states.cpp   the intervals, and what a thread's own events show
//   switches.cpp        threads that leave a CPU or get one
//   wakeups.cpp         wake-ups, births and wakers
//
// A trace can lack events, so each interval ends either confirmed, by an event that agrees with its state, or
// unconfirmed, and is then reported as unknown.

#include <deque>

#include "analysis/schedule/cpu_turns.hpp"
#include "analysis/schedule/gaps.hpp"
#include "analysis/schedule/inputs.hpp"
#include "analysis/schedule/omitted_stretches.hpp"
#include "analysis/schedule/throttles.hpp"
#include "analysis/schedule/wait_sites.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {

class ThreadStates {
 public:
  /// `marks_recorded_threads` is as in model::SwitchCoverage.
  ThreadStates(bool marks_recorded_threads, OnInterval on_interval)
      : marks_recorded_threads_(marks_recorded_threads), on_interval_(std::move(on_interval)) {}

  /// Sets the time of the inputs that follow, which never goes back. `is_covered` says that the scheduler's
  /// events were being recorded at that time, which a switch shows by itself.
  void advance(int64_t time_ns, bool is_covered) {
    now_ns_ = std::max(now_ns_, time_ns);
    is_covered_ = is_covered;
    if (is_covered) cover_now();
  }

  // The inputs. A CPU's number must not be negative, and is the index into a table.

  void see_switch(const CpuSwitch& event);
  /// For a trace that reports only the recorded threads' own side of each switch.
  void see_switch_out(int64_t tid, int32_t cpu, LeaveReason reason);
  void see_switch_in(int64_t tid, int32_t cpu);
  void see_wakeup(const Wakeup& event);
  void see_activity(int64_t tid, int32_t cpu, Activity activity);
  /// Follows the system call's see_activity(). For an entry, call ThreadSyscalls::enter on syscalls().
  void see_syscall_exit(int64_t tid, const SyscallExit& exit);
  /// Where a thread last left its CPU. Takes the contents of `stack`.
  void see_wait_stack(int64_t tid, RawStack& stack, Architecture machine);
  /// The thread is in a wait, whose switch may be older than the trace. Takes the contents of `stack`.
  void see_waiting(int64_t tid, int32_t cpu, LeaveReason reason, const WaitCall& call, RawStack& stack);
  /// The call that the waker of the thread's present wait was in.
  void see_waker_syscall(int64_t tid, int32_t syscall) { task(tid).current.wake.syscall = syscall; }
  void see_exec(int64_t tid) { task(tid).exec_ns = now_ns_; }
  /// The thread has started or stopped being recorded, so its state is unknown until its next event.
  void see_membership(int64_t tid);
  /// The recording has been paused for this long.
  void see_resume(int64_t paused_ns);
  /// Ends every thread's last interval, at the last covered time or at `horizon_ns`, if that is earlier.
  void finish(int64_t horizon_ns = INT64_MAX);

  // For the caller to fill in. A thread that is new is added.

  /// Its name, its process and whether it is recorded.
  [[gnu::always_inline]] Thread& thread(int64_t tid) { return task(tid); }
  [[gnu::always_inline]] ThreadSyscalls& syscalls(int64_t tid) { return task(tid).syscalls; }
  /// The stack of whoever ends the thread's present wait.
  RawStack& waker_stack(int64_t tid) { return task(tid).current.waker_stack; }
  /// The same, for the thread that was last woken from a CPU.
  RawStack& last_waker_stack(int32_t cpu) { return waker_stack(std::exchange(cpu_at(cpu).last_woken, 0)); }
  Gaps& gaps() { return gaps_; }
  Throttles& throttles() { return throttles_; }
  /// What each trace omits. A thread belongs to `usual_trace` unless set_trace() says otherwise.
  void set_omitted(std::vector<OmittedStretches> by_trace, uint32_t usual_trace) {
    omitted_by_trace_ = std::move(by_trace);
    usual_trace_ = usual_trace;
  }
  bool has_omitted() const { return !omitted_by_trace_.empty(); }
  void set_trace(int64_t tid, uint32_t trace) { task(tid).trace = trace; }
  /// Of the trace that has the thread.
  const OmittedStretches& omitted_for(int64_t tid) const;

  // These are described in Schedule.

  bool has_switches() const { return has_switches_; }
  bool has_wakeups() const { return has_wakeups_; }
  bool has_stacks() const { return has_stacks_; }
  bool marks_recorded_threads() const { return marks_recorded_threads_; }
  bool is_partly_seen(const Thread& thread) const;
  const Thread* find(int64_t tid) const { return tasks_.find(tid); }
  /// Blank for a thread that has not been seen.
  ThreadSyscalls syscalls_of(int64_t tid) const;
  void peek(int64_t tid, const OnInterval& on_interval) const;
  int32_t cpu_count() const { return static_cast<int32_t>(cpus_.size()); }
  const CpuTurns& turns_of(int32_t cpu) const;

 private:
  static constexpr Interval no_interval = {.begin_ns = INT64_MIN};

  /// The members of an Interval that are known as it begins. Copying a whole one that has just been filled in
  /// would stall the CPU at every switch.
  struct Beginning {
    State state = State::unknown;
    int32_t cpu = -1;
    bool is_in_call = false;  ///< In the thread's present system call, if any.
    bool is_preempted = false;
    bool is_uninterruptible = false;
  };

  /// An interval that has not been reported yet, with the stacks that it will point to. A wait is one of
  /// these from the switch until the thread runs again, and is reported as a blocked and a runnable interval.
  struct PendingInterval {
    Interval interval = no_interval;
    int64_t woken_ns = 0;  ///< Where the blocked part ends, once the state is runnable.
    Wake wake;
    uint16_t site = 0;
    RawStack stack, waker_stack;
    WaitSites::Loan loan;  ///< In place of those that are empty.

    bool exists() const { return interval.thread != nullptr; }
  };

  struct Task : Thread {
    PendingInterval current;
    /// A wait that is over, but whose system call has yet to say whether a signal ended it.
    PendingInterval ended_wait;
    int64_t active_ns = INT64_MIN;  ///< The time of its latest activity.
    ThreadSyscalls syscalls;
    WaitSites sites;
    std::optional<uint32_t> trace;
    /// When each of the two stages of a wake-up was seen, since the thread last left a CPU.
    std::optional<int64_t> waking_ns, queued_ns;
    /// A thread can be woken between deciding to sleep and leaving its CPU.
    bool is_woken_early = false;
    bool is_woken_early_by_signal = false;
    bool is_dead = false;
    bool has_missed_switch = false;  ///< Whether the trace lacks a switch of it that no loss accounts for.

    State state() const { return current.interval.state; }
    bool is_off_cpu() const { return state() == State::blocked || state() == State::runnable; }
    /// A CPU that is not known, and so negative, may be any.
    bool is_running_on(int32_t cpu) const {
      return state() == State::running &&
             (current.interval.cpu == cpu || current.interval.cpu < 0 || cpu < 0);
    }
    void forget_wakeup() {
      is_woken_early = is_woken_early_by_signal = false;
      waking_ns = queued_ns = std::nullopt;
    }
  };

  struct Cpu {
    CpuTurns turns;
    int64_t last_prev_tid = CpuTurns::nobody_known;
    int64_t last_switch_ns = INT64_MIN;
    int64_t last_woken = 0;
  };

  [[gnu::always_inline]] Task& task(int64_t tid) {
    Task& found = tasks_[tid];
    found.tid = tid;
    return found;
  }
  Cpu& cpu_at(int32_t cpu) {
    if (cpu >= cpu_count()) cpus_.resize(cpu + 1);
    return cpus_[cpu];
  }
  void cover_now() {
    first_covered_ns_ = std::min(first_covered_ns_, now_ns_);
    last_covered_ns_ = now_ns_;
  }
  /// It cannot overflow, whatever the two times are.
  uint64_t ns_since(int64_t time_ns) const { return static_cast<uint64_t>(now_ns_) - time_ns; }

  // thread_states.cpp
  void begin_interval(Task& task, const Beginning& next, bool confirms_previous);
  void report(const PendingInterval& pending, Interval& interval, int64_t end_ns, bool is_confirmed,
              const OnInterval& on_interval) const;
  void report_around_gaps(const Interval& interval, bool is_confirmed, const OnInterval& on_interval) const;
  void report_around_omitted(const Interval& interval, bool is_confirmed,
                             const OnInterval& on_interval) const;
  void report_ended_wait(Task& task, bool is_interrupted);
  void take_wait_stack(Task& task, RawStack& stack, Architecture machine);

  // switches.cpp
  void switch_in(Task& task, int32_t cpu, bool is_switch_seen);
  void switch_out(Task& task, int32_t cpu, LeaveReason reason);
  static void set_wait_call(Task& task, const WaitCall& call);
  void share_stacks_at_site(Task& task) const;
  void note_exit(Task& task);
  void pass_cpu(int32_t cpu, int64_t prev_tid, int64_t next_tid);
  void note_missed_switch(Task& task);
  void note_missed_switch_out(int64_t tid, int32_t cpu);
  void note_followed_threads(int64_t prev_tid, int64_t next_tid);
  bool may_hide_other_threads(const Task& prev, LeaveReason reason) const;

  // wakeups.cpp
  Wake find_waker(const Wakeup& event);
  void start_new_thread(Task& task, const Wake& creation);
  void note_wakeup_stage(Task& task, Wakeup::Stage stage);

  bool marks_recorded_threads_;
  OnInterval on_interval_;
  Gaps gaps_;
  Throttles throttles_;
  std::vector<OmittedStretches> omitted_by_trace_;
  uint32_t usual_trace_ = 0;
  IdMap<Task> tasks_;
  std::deque<int64_t> dead_tids_;  ///< Oldest first.
  std::vector<Cpu> cpus_;
  uint64_t switch_count_ = 0;  ///< Of those between two threads, neither of which is the idle task.
  uint64_t missed_switch_count_ = 0;
  int64_t now_ns_ = INT64_MIN;
  bool is_covered_ = false;
  int64_t first_covered_ns_ = INT64_MAX, last_covered_ns_ = INT64_MIN;
  bool has_switches_ = false, has_wakeups_ = false, has_stacks_ = false;
};

}  // namespace weft::analysis
