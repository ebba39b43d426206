#include "analysis/schedule/schedule.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "analysis/schedule/gaps.hpp"
#include "analysis/schedule/scheduler_events.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {
namespace {

// The bits of prev_state that mean the same in every kernel. Those above them mark a preemption.
constexpr uint64_t sleeping_states = 0xff;
constexpr uint64_t uninterruptible_state = 0x02;
constexpr uint64_t dead_states = 0x70;
/// With this, an uninterruptible kernel thread is merely idle.
constexpr uint64_t no_load_state = 0x400;

constexpr uint64_t hard_interrupt_flags = 0x08 | 0x40;
constexpr uint64_t soft_interrupt_flag = 0x10;

// What a system call returns inside the kernel when a signal interrupts it.
constexpr int64_t first_restart_result = -512, last_restart_result = -516;

/// Two channels can report one wake-up, and two CPUs' clocks can swap its two events, but not by more.
constexpr int64_t longest_echo_ns = 50'000;

constexpr size_t most_dead_threads = 4096;
constexpr int32_t most_cpus = 8192;

/// An interval that has not been given yet, with what it will point to.
struct Stay {
  /// While it is blocked or runnable, `woken_ns` says where the one becomes the other.
  Interval open;
  int64_t woken_ns = 0;
  Wake wake;
  RawStack stack, wake_stack;
};

/// As a Stay, it is the present one.
struct Task : Thread, Stay {
  /// A wait that is over, but whose system call has yet to say how it ended.
  Stay unsettled;
  int64_t active_ns = 0;  ///< Of its latest system call, sample or span.
  ThreadSyscalls syscalls;
  /// When each of the two events of a wake-up was seen, since it last left a CPU.
  std::optional<int64_t> waking_ns, wakeup_ns;
  /// A thread can be woken between deciding to sleep and leaving its CPU.
  bool is_woken_early = false;
  bool is_dead = false;
  bool has_missed_switch = false;  ///< One that no loss accounts for.

  bool is_off_cpu() const { return open.state == State::blocked || open.state == State::runnable; }
};

[[gnu::always_inline]] inline int64_t integer(const Event& event, const Field* field) {
  return static_cast<int64_t>(event.value(*field).bits());
}

void rename(Task& task, std::string_view comm) {
  if (!comm.empty() && task.comm != comm) task.comm = comm;
}

void rename(Task& task, const Event& event, const Field* field) {
  if (const Value comm = field != nullptr ? event.value(*field) : Value(); comm.kind() == Kind::string)
    rename(task, comm.text());
}

}  // namespace

class Schedule::Machine {
 public:
  Machine(const Reader& reader, OnInterval on_interval)
      : kinds_(find_scheduler_events(reader)), gaps_(reader), on_interval_(std::move(on_interval)) {
    knows_recorded_threads = std::ranges::any_of(reader.event_types(), [](const EventType* type) {
      return type->name == "stack:switch" || type->name == "cpu:switch";
    });
  }

  void see(const Event& event) {
    const SchedulerEvent& kind = kinds_[event.type().index];
    if (kind.meaning == SchedulerEvent::nothing) return;
    now_ns_ = std::max(now_ns_, event.time_ns());
    if (kind.is_beside_switches) {
      first_ns_ = std::min(first_ns_, now_ns_);
      last_ns_ = now_ns_;
    }
    switch (kind.meaning) {
      case SchedulerEvent::cpu_switch:
        return switch_cpu(event, kind);
      case SchedulerEvent::own_switch:
        return switch_own(event, kind);
      case SchedulerEvent::switch_stack:
        has_stacks = true;
        return take_stack(owner(event), event, kind);
      case SchedulerEvent::checkpoint:
        return;
      case SchedulerEvent::waking_stack:
        return task(integer(event, kind.tid)).wake_stack.assign_user(event);
      case SchedulerEvent::interrupt_stack:
        return task(std::exchange(cpu_at(cpu_of(event)).last_woken, 0)).wake_stack.assign_kernel(event);
      case SchedulerEvent::waking:
      case SchedulerEvent::wakeup:
      case SchedulerEvent::birth:
        return wake(event, kind);
      case SchedulerEvent::resume:
        return gaps_.add(now_ns_ - std::clamp<int64_t>(integer(event, kind.number), 0, now_ns_), now_ns_, -1);
      default:
        return see_activity(event, kind);
    }
  }

  void lose(const Loss& loss) { gaps_.add(loss); }

  void finish() {
    now_ns_ = std::min(last_ns_, gaps_.horizon_ns());
    // That a thread has had no more events says nothing once some are missing: it may have ended.
    for (auto& [tid, each] : tasks_)
      change(each, {}, !gaps_.touches(each.open, each.active_ns) && !is_partly_seen(each));
  }

  /// A kernel leaves out a switch now and then, where narrowing a trace leaves out a good share of them.
  bool is_partly_seen(const Thread& thread) const {
    return !knows_recorded_threads && missed_switch_count_ > 1 &&
           missed_switch_count_ * 100 > switch_count_ && !thread.is_followed && !thread.is_recorded;
  }

  int32_t syscall_of(const Event& event) const {
    const SchedulerEvent& kind = kinds_[event.type().index];
    if (kind.meaning != SchedulerEvent::syscall_entry && kind.meaning != SchedulerEvent::syscall_exit)
      return no_syscall;
    const Task* const own = find(event.tid().value_or(0));
    return (own != nullptr ? own->syscalls : ThreadSyscalls()).call_of(event, kind);
  }

  int32_t cpu_count() const { return static_cast<int32_t>(cpus_.size()); }

  const Task* find(int64_t tid) const { return tasks_.find(tid); }

  void peek(const Task& task, const OnInterval& on_interval) const {
    if (task.is_dead) return;
    give(task.unsettled, task.unsettled.open, task.open.begin_ns, true, on_interval);
    give(task, task.open, now_ns_, true, on_interval);
  }

  const CpuTurns& turns_of(int32_t cpu) const {
    static const CpuTurns none;
    return cpu >= 0 && cpu < std::ssize(cpus_) ? cpus_[cpu].turns : none;
  }

  bool has_switches = false, has_wakeups = false, has_stacks = false;
  bool knows_recorded_threads;

 private:
  struct Cpu {
    CpuTurns turns;
    int64_t last_leaver = CpuTurns::nobody_known;
    int64_t last_woken = 0;
  };

  void give(const Stay& stay, Interval open, int64_t end_ns, bool confirms,
            const OnInterval& on_interval) const {
    if (open.thread == nullptr) return;
    open.end_ns = end_ns;
    if (open.state == State::blocked || open.state == State::runnable) {
      open.stack = stay.stack.empty() ? nullptr : &stay.stack;
      if (open.state == State::runnable && !open.is_preempted) {
        open.wake = stay.wake;
        open.wake.stack = stay.wake_stack.empty() ? nullptr : &stay.wake_stack;
        Interval blocked = open;
        blocked.state = State::blocked;
        open.begin_ns = blocked.end_ns = stay.woken_ns;
        give_pieces(blocked, true, on_interval);
      }
    }
    give_pieces(open, confirms, on_interval);
  }

  void give_pieces(const Interval& interval, bool confirms, const OnInterval& on_interval) const {
    if (!confirms || gaps_.has_any_after(interval.begin_ns))
      return gaps_.split(interval, confirms, on_interval);
    if (interval.end_ns > interval.begin_ns) on_interval(interval);
  }

  /// The callback may peek at this same thread, so its state changes first.
  void change(Task& task, Interval next, bool confirms) {
    // A thread can lose its CPU again before its system call has said how the wait ended.
    if (task.unsettled.open.thread != nullptr) settle(task, sends_signal(task.unsettled.wake.syscall));
    next.thread = &task;
    next.begin_ns = now_ns_;
    Interval ended = std::exchange(task.open, next);
    if (ended.state != State::running && !ended.is_preempted) ended.cpu = next.cpu;
    if (!task.is_dead) give(task, ended, now_ns_, confirms, on_interval_);
  }

  [[gnu::always_inline]] void settle(Task& task, bool is_interrupted) {
    if (task.unsettled.open.thread == nullptr) return;
    task.unsettled.open.is_interrupted = is_interrupted;
    give(task.unsettled, std::exchange(task.unsettled.open, {}), task.open.begin_ns, true, on_interval_);
  }

  [[gnu::always_inline]] Task& task(int64_t tid) {
    Task& found = tasks_[tid];
    found.tid = tid;
    return found;
  }

  /// The thread of an event that only recorded threads have.
  [[gnu::always_inline]] Task& owner(const Event& event) {
    Task& own = task(event.tid().value_or(0));
    if (!own.is_recorded || own.pid == 0) [[unlikely]]
      adopt(own, event);
    return own;
  }

  [[gnu::noinline]] static void adopt(Task& own, const Event& event) {
    own.is_recorded = true;
    own.pid = event.pid().value_or(0);
    rename(own, event.comm());
  }

  static void take_stack(Task& task, const Event& event, const SchedulerEvent& kind) {
    task.stack.assign(event);
    if (task.syscalls.see_stack(task.stack.user, kind.machine) && task.is_off_cpu())
      task.open.syscall = task.syscalls.current();
  }

  /// For a thread whose events are impossible without a switch that the trace lacks.
  void miss_switch(Task& task) {
    if (gaps_.has_any_after(task.open.begin_ns)) return;
    task.has_missed_switch = true;
    ++missed_switch_count_;
  }

  Cpu& cpu_at(int32_t cpu) {
    if (cpu >= std::ssize(cpus_)) cpus_.resize(cpu + 1);
    return cpus_[cpu];
  }

  static int32_t cpu_of(const Event& event) { return std::min(event.cpu().value_or(0), most_cpus); }

  void see_activity(const Event& event, const SchedulerEvent& kind) {
    Task& own = owner(event);
    own.active_ns = now_ns_;
    if (kind.meaning == SchedulerEvent::span || kind.meaning == SchedulerEvent::sample)
      rename(own, event.comm());
    // A tracepoint's clock is not the kernel's to the nanosecond, so it cannot contradict the scheduler.
    const bool is_news = kind.meaning == SchedulerEvent::span ? own.open.state == State::unknown
                                                              : own.open.state != State::running;
    if (is_news && own.tid != 0 && (kind.is_beside_switches || has_switches)) [[unlikely]]
      arrive(own, cpu_of(event), false);
    if (kind.meaning == SchedulerEvent::syscall_entry) {
      own.syscalls.enter(event, kind);
    } else if (kind.meaning == SchedulerEvent::syscall_exit) {
      end_syscall(own, event, kind);
    }
  }

  void end_syscall(Task& task, const Event& event, const SchedulerEvent& kind) {
    const int64_t result = integer(event, kind.result);
    settle(task, result == -EINTR || (result <= first_restart_result && result >= last_restart_result));
    if (task.syscalls.leave(event, kind, result)) task.exec_ns = now_ns_;
    if (std::exchange(task.is_woken_early, false)) task.wake_stack.clear();
  }

  void arrive(Task& task, int32_t cpu, bool confirms) {
    if (task.open.state == State::blocked && task.is_woken_early) {
      task.open.state = State::runnable;
      task.woken_ns = task.open.begin_ns;
    }
    if (gaps_.has_any_after(task.open.begin_ns)) task.syscalls.forget();
    if (task.open.state == State::running) miss_switch(task);
    if (confirms && task.syscalls.current() != no_syscall && task.open.state == State::runnable &&
        !task.open.is_preempted) {
      task.open.cpu = cpu;
      std::swap<Stay>(task, task.unsettled);
      task.open = {.thread = &task, .state = State::running, .begin_ns = now_ns_, .cpu = cpu};
    } else {
      change(task, {.state = State::running, .cpu = cpu}, confirms && task.open.state != State::running);
    }
    task.is_dead = task.is_woken_early = false;
    task.waking_ns = task.wakeup_ns = std::nullopt;
    task.stack.clear();
    task.wake_stack.clear();
  }

  void leave(Task& task, int32_t cpu, uint64_t state) {
    const bool is_preempted = (state & sleeping_states) == 0;
    // What is left over from a wait whose end was not seen says nothing of this one.
    if (task.is_off_cpu()) {
      task.is_woken_early = false;
      task.waking_ns = task.wakeup_ns = std::nullopt;
      miss_switch(task);
    }
    change(task,
           {.state = is_preempted ? State::runnable : State::blocked,
            .cpu = cpu,
            .syscall = task.syscalls.current(),
            .futex = task.syscalls.futex(),
            .is_preempted = is_preempted,
            .is_uninterruptible = (state & (uninterruptible_state | no_load_state)) == uninterruptible_state},
           task.open.state == State::running && task.open.cpu == cpu);
    task.is_dead = (state & dead_states) != 0;
    if (task.is_dead) bury(task);
  }

  void bury(Task& task) {
    task.open = {};
    task.syscalls.forget();
    dead_.push_back(task.tid);
    if (dead_.size() <= most_dead_threads) return;
    const Task* const oldest = tasks_.find(dead_.front());
    dead_.pop_front();
    if (oldest != nullptr && oldest->is_dead && oldest != &task) tasks_.erase(oldest->tid);
  }

  void pass(int32_t number, int64_t leaving, int64_t arriving) {
    CpuTurns& turns = cpu_at(number).turns;
    const int64_t holder = turns.holder();
    turns.pass(leaving, arriving, now_ns_);
    if (holder != leaving) unseat(holder, number);
  }

  /// Ends the turn of a thread that was thought to have a CPU, but has not.
  void unseat(int64_t holder, int32_t number) {
    if (holder == CpuTurns::idle || holder == CpuTurns::nobody_known) return;
    Task* const found = tasks_.find(holder);
    if (found == nullptr || found->open.state != State::running || found->open.cpu != number) return;
    miss_switch(*found);
    change(*found, {}, false);
  }

  /// A bystander that seems to have run for long and now sleeps may have run twice, with others between.
  bool may_hide_others(const Task& leaving, uint64_t state) const {
    constexpr int64_t long_turn_ns = 1'000'000;
    return !leaving.is_recorded && (state & sleeping_states) != 0 &&
           now_ns_ - leaving.open.begin_ns > long_turn_ns;
  }

  /// In a narrowed trace, a switch is there on account of one of its two threads.
  void find_followed(int64_t leaving, int64_t arriving) {
    if (leaving != CpuTurns::idle && arriving != CpuTurns::idle) ++switch_count_;
    for (const auto& [one, other] : {std::pair(leaving, arriving), std::pair(arriving, leaving)}) {
      if (one == CpuTurns::idle || task(one).is_followed) continue;
      const bool is_other_unfollowed =
          other == CpuTurns::idle || (task(other).has_missed_switch && !task(other).is_followed);
      task(one).is_followed = is_other_unfollowed;
    }
  }

  void switch_cpu(const Event& event, const SchedulerEvent& kind) {
    const int64_t leaving = integer(event, kind.tid), arriving = integer(event, kind.next_tid);
    const int32_t number = cpu_of(event);
    has_switches = true;
    first_ns_ = std::min(first_ns_, last_ns_ = now_ns_);
    Cpu& cpu = cpu_at(number);
    // Two channels can have recorded the same switch.
    const bool is_repeated = std::exchange(cpu.last_leaver, leaving) == leaving &&
                             cpu.turns.holder() == arriving &&
                             (leaving == CpuTurns::idle || task(leaving).open.state != State::running);
    if (knows_recorded_threads && !is_repeated && leaving != CpuTurns::idle &&
        may_hide_others(task(leaving), event.value(*kind.state).bits()))
      cpu.turns.doubt();
    if (!is_repeated) pass(number, leaving, arriving);
    if (!knows_recorded_threads) find_followed(leaving, arriving);
    if (leaving != CpuTurns::idle) {
      Task& left = task(leaving);
      rename(left, event, kind.comm);
      if (left.pid == 0 && event.tid() == leaving) left.pid = event.pid().value_or(0);
      if (!is_repeated) leave(left, number, event.value(*kind.state).bits());
      if (kind.has_stack && (event.user_stack().size() != 0 || event.kernel_stack().size() != 0)) {
        has_stacks = left.is_recorded = true;
        // Another tracer's stack may be a single address for want of frame pointers.
        knows_recorded_threads ? take_stack(left, event, kind) : left.stack.assign(event);
      }
    }
    if (arriving == CpuTurns::idle || is_repeated) return;
    Task& next = task(arriving);
    rename(next, event, kind.next_comm);
    arrive(next, number, true);
  }

  void switch_own(const Event& event, const SchedulerEvent& kind) {
    Task& own = owner(event);
    const int32_t number = cpu_of(event);
    has_switches = true;
    rename(own, event.comm());
    if (integer(event, kind.number) != 0) {
      const bool has_ended = integer(event, kind.has_ended) != 0;
      if (own.is_dead || (own.is_off_cpu() && !has_ended)) return;
      pass(number, own.tid, CpuTurns::nobody_known);
      leave(own, number, has_ended ? dead_states : integer(event, kind.state) != 0 ? 0 : 1);
    } else if (own.open.state != State::running || own.open.cpu != number) {
      // Only a recorded thread's leaving is reported, so whoever else was seen last may have gone long ago.
      Cpu& cpu = cpu_at(number);
      cpu.last_leaver = CpuTurns::nobody_known;
      if (own.open.state == State::running) change(own, {}, false);
      const int64_t holder = cpu.turns.holder();
      cpu.turns.pass(own.open.is_preempted ? holder : CpuTurns::nobody_known, own.tid, now_ns_);
      unseat(holder, number);
      arrive(own, number, true);
    }
  }

  Wake waker_of(const Event& event, const SchedulerEvent& kind) {
    const std::optional<int64_t> tid = event.tid();
    if (kind.meaning == SchedulerEvent::wakeup || kind.flags == nullptr || !tid) return {};
    const uint64_t flags = event.value(*kind.flags).bits();
    if ((flags & hard_interrupt_flags) != 0) return {Wake::interrupt, *tid};
    Task& waker = task(*tid);
    if (waker.is_off_cpu() && *tid != 0 && (waker.is_recorded || !knows_recorded_threads)) {
      miss_switch(waker);
      arrive(waker, cpu_of(event), false);
    }
    if (!waker.is_recorded || waker.comm.empty()) {
      // The name that a switch gave is the kernel's own, where that of a bystander's event may be a stand-in.
      if (waker.comm.empty() || event.comm() != "<...>") rename(waker, event.comm());
      waker.pid = event.pid().value_or(0);
    }
    // In a pid namespace, the idle task shares its id with every thread outside.
    if (*tid == 0 && (waker.comm.starts_with("swapper/") || waker.comm == "<idle>")) return {Wake::interrupt};
    return {(flags & soft_interrupt_flag) != 0 ? Wake::soft_interrupt : Wake::thread, *tid,
            waker.syscalls.current()};
  }

  /// A thread is woken once between two turns on a CPU. If it is woken again, it has run and slept unseen.
  void notice_second_wake(Task& woken, const SchedulerEvent& kind) {
    const auto is_long_ago = [&](std::optional<int64_t> time_ns) {
      return time_ns && now_ns_ - *time_ns > longest_echo_ns;
    };
    const bool is_waking = kind.meaning == SchedulerEvent::waking;
    if (is_long_ago(woken.wakeup_ns) || (is_waking && is_long_ago(woken.waking_ns))) {
      miss_switch(woken);
      change(woken, {.state = State::blocked}, false);
      woken.waking_ns = woken.wakeup_ns = std::nullopt;
      woken.is_woken_early = false;
      woken.syscalls.forget();
      woken.stack.clear();
    }
    if (std::optional<int64_t>& time_ns = is_waking ? woken.waking_ns : woken.wakeup_ns; !time_ns)
      time_ns = now_ns_;
  }

  void wake(const Event& event, const SchedulerEvent& kind) {
    const int64_t tid = integer(event, kind.tid);
    if (tid == CpuTurns::idle) return;
    has_wakeups = true;
    cpu_at(cpu_of(event)).last_woken = tid;
    const Wake wake = waker_of(event, kind);
    // The event shows who has its CPU, which a switch between two bystanders may have changed unseen.
    if (wake.tid != 0 && cpu_at(cpu_of(event)).turns.holder() != wake.tid && !task(wake.tid).is_recorded)
      pass(cpu_of(event), wake.tid, wake.tid);
    Task& woken = task(tid);
    if (kind.meaning == SchedulerEvent::birth &&
        (woken.open.state != State::runnable || !woken.open.is_unborn)) {
      // The id may have been another's before.
      const bool is_reused = woken.open.thread != nullptr || woken.is_dead;
      change(woken, {}, false);
      woken = {{.tid = tid,
                .is_recorded = wake.by == Wake::thread && task(wake.tid).is_recorded,
                .birth_ns = now_ns_}};
      if (wake.by == Wake::thread) woken.syscalls.inherit(task(wake.tid).syscalls);
      woken.open = {&woken, State::blocked, is_reused ? now_ns_ : std::min(first_ns_, now_ns_)};
      woken.open.is_unborn = true;
    }
    if (woken.comm.empty()) rename(woken, event, kind.comm);
    if (woken.is_off_cpu() && kind.meaning != SchedulerEvent::birth) notice_second_wake(woken, kind);
    if (woken.open.state == State::unknown) {
      // A recorded thread that has had no event has been asleep for as long as none has been missing.
      const bool is_first = woken.open.thread == nullptr && !woken.is_dead && knows_recorded_threads;
      change(woken, {.state = State::blocked}, false);
      if (is_first) woken.open.begin_ns = std::min(std::max(first_ns_, gaps_.latest_ns()), now_ns_);
      woken.is_dead = false;
    }
    if (woken.open.state == State::blocked) {
      woken.open.state = State::runnable;
      woken.woken_ns = now_ns_;
      (kind.meaning == SchedulerEvent::waking ? woken.waking_ns : woken.wakeup_ns) = now_ns_;
      // The second report of an early wake-up does not tell the waker.
      if (!woken.is_woken_early || kind.meaning != SchedulerEvent::wakeup) woken.wake = wake;
    } else if (woken.open.state == State::running && kind.meaning == SchedulerEvent::waking) {
      woken.is_woken_early = true;
      woken.wake = wake;
    }
    if (kind.has_stack && kind.meaning == SchedulerEvent::waking) woken.wake_stack.assign(event);
  }

  std::vector<SchedulerEvent> kinds_;
  Gaps gaps_;
  OnInterval on_interval_;
  IdMap<Task> tasks_;
  std::deque<int64_t> dead_;
  std::vector<Cpu> cpus_;
  uint64_t switch_count_ = 0;  ///< Between two threads. Those with the idle task say nothing of others.
  uint64_t missed_switch_count_ = 0;
  int64_t now_ns_ = 0;
  /// The time that the scheduler's events are known to cover.
  int64_t first_ns_ = INT64_MAX, last_ns_ = 0;
};

Schedule::Schedule(const Reader& reader, OnInterval on_interval)
    : machine_(std::make_unique<Machine>(reader, std::move(on_interval))) {}
Schedule::~Schedule() = default;

bool Schedule::has_switches() const { return machine_->has_switches; }
bool Schedule::has_wakeups() const { return machine_->has_wakeups; }
bool Schedule::has_stacks() const { return machine_->has_stacks; }
bool Schedule::knows_recorded_threads() const { return machine_->knows_recorded_threads; }
bool Schedule::is_partly_seen(const Thread& thread) const { return machine_->is_partly_seen(thread); }
int32_t Schedule::syscall_of(const Event& event) const { return machine_->syscall_of(event); }
void Schedule::see(const Event& event) { machine_->see(event); }
void Schedule::lose(const Loss& loss) { machine_->lose(loss); }
void Schedule::finish() { machine_->finish(); }
const Thread* Schedule::thread(int64_t tid) const { return machine_->find(tid); }

void Schedule::peek(int64_t tid, const OnInterval& on_interval) const {
  if (const Task* const task = machine_->find(tid)) machine_->peek(*task, on_interval);
}

void Schedule::turns(int32_t cpu, int64_t begin_ns, int64_t end_ns, const CpuTurns::OnTurn& on_turn) const {
  machine_->turns_of(cpu).divide(begin_ns, end_ns, on_turn);
}

int64_t Schedule::last_run_ns(int64_t begin_ns, int64_t end_ns,
                              const std::function<bool(const Thread&)>& counts) const {
  int64_t last_ns = begin_ns;
  for (int32_t cpu = 0; cpu < machine_->cpu_count(); ++cpu) {
    last_ns = std::clamp(machine_->turns_of(cpu).known_since_ns(), last_ns, end_ns);
    turns(cpu, last_ns, end_ns, [&](const CpuTurns::Turn& turn) {
      const Thread* const holder = turn.end_ns > last_ns ? thread(turn.holder) : nullptr;
      if (holder != nullptr && counts(*holder)) last_ns = turn.end_ns;
    });
  }
  return last_ns;
}

}  // namespace weft::analysis
