// Turns a trace's events into the inputs of ThreadStates.

#include "analysis/schedule/schedule.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/kept_detail.hpp"
#include "analysis/same_process.hpp"
#include "analysis/schedule/coverage.hpp"
#include "analysis/schedule/thread_states.hpp"
#include "model/meaning.hpp"
#include "reader/traces.hpp"

namespace weft::analysis {
namespace {

constexpr int32_t most_cpus = 8192;

/// `state` is the kernel's prev_state.
LeaveReason reason_of_state(uint64_t state) {
  // The bits that mean the same in every kernel. Those above them mark a preemption.
  constexpr uint64_t sleeping = 0xff, uninterruptible = 0x02, dead = 0x70;
  // TASK_NOLOAD: an uninterruptible kernel thread with this bit is only idle.
  constexpr uint64_t no_load = 0x400;
  if ((state & sleeping) == 0) return LeaveReason::preempted;
  if ((state & dead) != 0) return LeaveReason::exit;
  return (state & (uninterruptible | no_load)) == uninterruptible ? LeaveReason::uninterruptible_sleep
                                                                  : LeaveReason::sleep;
}

/// `flags` is ftrace's common_flags.
Wake::By context_of_flags(uint64_t flags) {
  constexpr uint64_t hard_interrupt = 0x08 | 0x40, soft_interrupt = 0x10;
  if ((flags & hard_interrupt) != 0) return Wake::interrupt;
  return (flags & soft_interrupt) != 0 ? Wake::soft_interrupt : Wake::thread;
}

[[gnu::always_inline]] inline int64_t integer(const Event& event, const Field* field) {
  return static_cast<int64_t>(event.value(*field).bits());
}

[[gnu::always_inline]] inline std::string_view text_or_empty(const Event& event, const Field* field) {
  const Value value = field != nullptr ? event.value(*field) : Value();
  return value.kind() == Kind::string ? value.text() : std::string_view();
}

int32_t cpu_of(const Event& event) { return std::min(event.cpu().value_or(0), most_cpus); }
/// Or -1.
int32_t known_cpu_of(const Event& event) { return std::min(event.cpu().value_or(-1), most_cpus); }

bool any_trace_marks_recorded_threads(const Reader& reader) {
  for (size_t trace = 0; trace < reader.traces().size(); ++trace) {
    if (reader::trace_of(reader, trace).coverage.marks_recorded_threads) return true;
  }
  return false;
}

}  // namespace

class Schedule::Decoder {
 public:
  Decoder(const Reader& reader, OnInterval on_interval)
      : states(any_trace_marks_recorded_threads(reader), std::move(on_interval)) {
    const std::optional<model::SwitchCoverage> coverage = common_coverage(reader);
    if (coverage && coverage->begin_ns != INT64_MIN)
      states.gaps().add(INT64_MIN, coverage->begin_ns, Gaps::all_cpus);
    if (coverage) horizon_ns = coverage->end_ns;
    if (threshold_ns_of(reader)) find_omitted(reader);
    std::vector<Architecture> machines;
    for (const TraceInfo& trace : reader.traces()) machines.push_back(architecture_of(trace));
    for (const EventType* type : reader.event_types()) {
      const model::Meaning& meaning = model::meaning_of(*type);
      plans_.push_back({.handler = handler_for(meaning, coverage.has_value()),
                        .meaning = &meaning,
                        .has_stack = type->roles.user_stack.type || type->roles.kernel_stack.type,
                        .is_covered = reader::trace_of(reader, type->trace).coverage.is_throughout,
                        .machine = machines[type->trace]});
    }
  }

  void see(const Event& event) {
    const Plan& plan = plans_[event.type().index];
    if (plan.handler == nullptr) return;
    states.advance(event.time_ns(), plan.is_covered);
    (this->*plan.handler)(event, plan);
  }

  int32_t syscall_of(const Event& event) const {
    const Plan& plan = plans_[event.type().index];
    const ThreadSyscalls syscalls = states.syscalls_of(event.tid().value_or(0));
    if (plan.meaning->role == Role::syscall_entry) return syscalls.call_of(entry_of(event, plan, syscalls));
    return plan.meaning->role == Role::syscall_exit ? syscalls.call_of(exit_of(event, plan)) : no_syscall;
  }

  ThreadStates states;
  int64_t horizon_ns = INT64_MAX;  ///< After this, a conversion has kept none of the scheduler's events.

 private:
  using Role = model::Role;
  struct Plan;
  using Handler = void (Decoder::*)(const Event&, const Plan&);
  /// How the events of one type are read.
  struct Plan {
    Handler handler;  ///< Null if they say nothing about threads' states.
    const model::Meaning* meaning;
    bool has_stack;
    bool is_covered;
    Architecture machine;
  };

  void find_omitted(const Reader& reader) {
    std::vector<OmittedStretches> by_trace;
    uint32_t usual_trace = 0;
    for (KeptDetail& kept : read_kept_detail(reader)) {
      if (kept.threshold_ns) usual_trace = static_cast<uint32_t>(by_trace.size());
      by_trace.push_back(std::move(kept.stretches));
    }
    states.set_omitted(std::move(by_trace), usual_trace);
  }

  static Handler handler_for(const model::Meaning& meaning, bool has_switches) {
    // Without switches, nothing would ever end the wait for a CPU that follows a wake-up.
    if (meaning.is_wake()) return has_switches ? &Decoder::see_wakeup : nullptr;
    // A request begins when it arrives, and can end when its client goes, whatever its thread is doing.
    if (meaning.is_of_request()) return &Decoder::see_recorded_thread;
    switch (meaning.role) {
      case Role::cpu_switch:
        return &Decoder::see_cpu_switch;
      case Role::own_switch:
        return &Decoder::see_own_switch;
      case Role::switch_stack:
        return &Decoder::see_switch_stack;
      case Role::waiting_stack:
        return &Decoder::see_waiting_stack;
      case Role::exec:
        return &Decoder::see_exec;
      case Role::membership:
        return &Decoder::see_membership;
      case Role::throttled:
        return &Decoder::see_throttled;
      case Role::quota_release:
        return &Decoder::see_quota_release;
      case Role::waking_stack:
        return &Decoder::see_waking_stack;
      case Role::interrupt_stack:
        return &Decoder::see_interrupt_stack;
      case Role::syscall_entry:
        return &Decoder::see_syscall_entry;
      case Role::syscall_exit:
        return &Decoder::see_syscall_exit;
      case Role::sample:
        return &Decoder::see_named_activity<Activity::kernel_event>;
      case Role::span_begin:
      case Role::span_end:
      case Role::counter:
      case Role::mark:
        return &Decoder::see_named_activity<Activity::tracepoint>;
      case Role::resume:
        return &Decoder::see_resume;
      case Role::checkpoint:
        return &Decoder::see_checkpoint;
      default:
        return nullptr;
    }
  }

  /// The thread of an event that only recorded threads have.
  [[gnu::always_inline]] Thread& recorded_thread(const Event& event) {
    Thread& own = states.thread(event.tid().value_or(0));
    if (states.has_omitted()) [[unlikely]]
      note_trace(own.tid, event);
    if (!own.is_recorded || own.pid == 0) [[unlikely]]
      mark_recorded(own, event);
    return own;
  }

  /// A thread's state is known when that of the trace with its switches is.
  [[gnu::noinline]] void note_trace(int64_t tid, const Event& event) {
    if (plans_[event.type().index].is_covered) states.set_trace(tid, event.type().trace);
  }
  [[gnu::noinline]] static void mark_recorded(Thread& own, const Event& event) {
    own.is_recorded = true;
    own.pid = event.pid().value_or(0);
    own.rename(event.comm());
  }

  /// Every event of a trace.dat may have one.
  static bool has_stack(const Event& event, const Plan& plan) {
    return plan.has_stack && (event.user_stack().size() != 0 || event.kernel_stack().size() != 0);
  }

  static WaitCall call_of(const Event& event, const Plan& plan) {
    const model::WaitMeaning& wait = plan.meaning->wait;
    const auto value = [&](const Field* field) { return field != nullptr ? integer(event, field) : 0; };
    const Architecture architecture = value(wait.is_compat) != 0 ? compat_of(plan.machine) : plan.machine;
    return {
        wait.syscall != nullptr ? analysis::syscall_of(integer(event, wait.syscall), architecture)
                                : no_syscall,
        {static_cast<uint64_t>(value(wait.futex)), wait.futex != nullptr, value(wait.futex_is_private) != 0},
        static_cast<uint16_t>(value(wait.site))};
  }

  void see_cpu_switch(const Event& event, const Plan& plan) {
    const model::Meaning& meaning = *plan.meaning;
    CpuSwitch input = {.cpu = cpu_of(event),
                       .prev_tid = integer(event, meaning.tid),
                       .reason = reason_of_state(event.value(*meaning.state).bits()),
                       .next_tid = integer(event, meaning.next_tid),
                       .machine = plan.machine};
    if (input.next_tid != CpuTurns::idle) input.next_comm = text_or_empty(event, meaning.next_comm);
    if (meaning.held_ns != nullptr) input.held_ns = static_cast<uint32_t>(integer(event, meaning.held_ns));
    if (input.prev_tid != CpuTurns::idle) {
      input.prev_comm = text_or_empty(event, meaning.comm);
      Thread& prev = states.thread(input.prev_tid);
      if (prev.pid == 0 && event.tid() == input.prev_tid) prev.pid = event.pid().value_or(0);
      if (meaning.wait.site != nullptr) {
        prev.is_recorded = true;
        input.call = call_of(event, plan);
        if (states.has_omitted()) note_trace(prev.tid, event);
      }
      if (has_stack(event, plan)) {
        stack_.assign(event);
        input.stack = &stack_;
      }
    }
    states.see_switch(input);
  }

  void see_own_switch(const Event& event, const Plan& plan) {
    const model::Meaning& meaning = *plan.meaning;
    Thread& own = recorded_thread(event);
    own.rename(event.comm());
    const int32_t cpu = known_cpu_of(event);
    if (integer(event, meaning.is_out) == 0) return states.see_switch_in(own.tid, cpu);
    states.see_switch_out(own.tid, cpu,
                          integer(event, meaning.has_ended) != 0      ? LeaveReason::exit
                          : integer(event, meaning.is_preempted) != 0 ? LeaveReason::preempted
                                                                      : LeaveReason::sleep);
  }

  void see_wakeup(const Event& event, const Plan& plan) {
    const model::Meaning& meaning = *plan.meaning;
    Wakeup input = {.stage = meaning.role == Role::waking   ? Wakeup::waking
                             : meaning.role == Role::wakeup ? Wakeup::queued
                                                            : Wakeup::birth,
                    .cpu = cpu_of(event),
                    .tid = integer(event, meaning.tid)};
    if (input.tid == CpuTurns::idle) return;
    // Read the name only for a thread that has none yet, since that is much of the cost of this event.
    if (input.stage == Wakeup::birth || states.thread(input.tid).comm.empty())
      input.comm = text_or_empty(event, meaning.comm);
    const std::optional<int64_t> waker_tid = event.tid();
    if (input.stage != Wakeup::queued && meaning.interrupt_flags != nullptr && waker_tid) {
      input.by = context_of_flags(event.value(*meaning.interrupt_flags).bits());
      input.waker_tid = *waker_tid;
      if (input.by != Wake::interrupt) name_waker(states.thread(*waker_tid), event);
    }
    if (meaning.by_signal != nullptr) input.is_by_signal = integer(event, meaning.by_signal) != 0;
    states.see_wakeup(input);
    // The source that tells signals reports the wake-ups of recorded threads alone.
    if (meaning.by_signal != nullptr) states.thread(input.tid).is_recorded = true;
    if (input.stage == Wakeup::waking && has_stack(event, plan)) states.waker_stack(input.tid).assign(event);
  }

  static void name_waker(Thread& waker, const Event& event) {
    if (waker.is_recorded && !waker.comm.empty()) return;
    // Do not replace a name from a switch with the placeholder that a bystander's event may have.
    if (waker.comm.empty() || event.comm() != "<...>") waker.rename(event.comm());
    waker.pid = event.pid().value_or(0);
  }

  RawStack& wait_stack_of(const Event& event, const Plan& plan) {
    stack_.assign(event);
    stack_.file = text_or_empty(event, plan.meaning->file);
    stack_.peer = text_or_empty(event, plan.meaning->peer);
    stack_.gil_holder.reset();
    if (plan.meaning->gil_holder != nullptr) stack_.gil_holder = integer(event, plan.meaning->gil_holder);
    return stack_;
  }

  void see_switch_stack(const Event& event, const Plan& plan) {
    states.see_wait_stack(recorded_thread(event).tid, wait_stack_of(event, plan), plan.machine);
  }

  void see_waiting_stack(const Event& event, const Plan& plan) {
    states.see_waiting(recorded_thread(event).tid, cpu_of(event),
                       reason_of_state(event.value(*plan.meaning->state).bits()), call_of(event, plan),
                       wait_stack_of(event, plan));
  }

  void see_waking_stack(const Event& event, const Plan& plan) {
    const int64_t tid = integer(event, plan.meaning->tid);
    RawStack& stack = states.waker_stack(tid);
    stack.assign_user(event);
    // Without one, the kernel's stack comes in an event of its own, and only for an interrupt.
    if (event.kernel_stack().size() != 0) stack.assign_kernel(event);
    if (plan.meaning->wait.syscall != nullptr) states.see_waker_syscall(tid, call_of(event, plan).syscall);
  }

  void see_interrupt_stack(const Event& event, const Plan& plan) {
    const Field* const woken = plan.meaning->tid;
    (woken != nullptr ? states.waker_stack(integer(event, woken)) : states.last_waker_stack(cpu_of(event)))
        .assign_kernel(event);
  }

  void see_exec(const Event& event, const Plan& plan) {
    const std::optional<int64_t> tid = event.tid();
    if (!tid) return;
    states.see_exec(*tid);
    if (plan.is_covered && states.marks_recorded_threads())
      see_named_activity<Activity::kernel_event>(event, plan);
  }

  void see_membership(const Event& event, const Plan& plan) {
    states.see_membership(integer(event, plan.meaning->tid));
  }

  static CpuQuota quota_of(const Event& event, const model::QuotaMeaning& quota) {
    return {std::string(text_or_empty(event, quota.cgroup)), integer(event, quota.quota_ns),
            integer(event, quota.period_ns)};
  }

  /// The event's time plus a field. Nonsense wraps around.
  static int64_t time_after(const Event& event, const Field* offset) {
    return static_cast<int64_t>(event.time_ns() + event.value(*offset).bits());
  }

  void see_throttled(const Event& event, const Plan& plan) {
    const model::QuotaMeaning& quota = plan.meaning->quota;
    const bool is_forecast = integer(event, quota.until_ns) > 0;
    states.throttles().add_wait(integer(event, plan.meaning->tid), time_after(event, quota.from_ns),
                                is_forecast ? Throttles::until_it_runs : time_after(event, quota.until_ns),
                                quota_of(event, quota));
  }

  void see_quota_release(const Event& event, const Plan& plan) {
    const model::QuotaMeaning& quota = plan.meaning->quota;
    states.throttles().add_release(integer(event, quota.pid), integer(event, plan.meaning->tid),
                                   {event.time_ns(), time_after(event, quota.margin_ns),
                                    integer(event, quota.longest_ns), integer(event, quota.is_certain) != 0},
                                   quota_of(event, quota));
  }

  static SyscallEntry entry_of(const Event& event, const Plan& plan, const ThreadSyscalls& syscalls) {
    SyscallEntry entry = {.number = event.value(*plan.meaning->number).bits(), .machine = plan.machine};
    if (plan.meaning->arguments == nullptr || !syscalls.needs_arguments(entry)) return entry;
    const Value arguments = event.value(*plan.meaning->arguments);
    entry.has_arguments = true;
    for (size_t index = 0; index < std::min(arguments.size(), entry.arguments.size()); ++index)
      entry.arguments[index] = arguments[index].bits();
    return entry;
  }

  static SyscallExit exit_of(const Event& event, const Plan& plan) {
    return {event.value(*plan.meaning->number).bits(), integer(event, plan.meaning->result), plan.machine};
  }

  void see_syscall_entry(const Event& event, const Plan& plan) {
    const int64_t tid = recorded_thread(event).tid;
    states.see_activity(tid, cpu_of(event), Activity::kernel_event);
    ThreadSyscalls& syscalls = states.syscalls(tid);
    syscalls.enter(entry_of(event, plan, syscalls));
  }

  void see_syscall_exit(const Event& event, const Plan& plan) {
    const int64_t tid = recorded_thread(event).tid;
    states.see_activity(tid, cpu_of(event), Activity::kernel_event);
    states.see_syscall_exit(tid, exit_of(event, plan));
  }

  /// For an event whose thread's name is up to date.
  template <Activity activity>
  void see_named_activity(const Event& event, const Plan&) {
    Thread& own = recorded_thread(event);
    if (const std::string_view comm = event.comm();
        comm != own.comm && may_be_same_process(own.pid, event.pid().value_or(0)))
      own.rename(comm);
    states.see_activity(own.tid, known_cpu_of(event), activity);
  }

  void see_recorded_thread(const Event& event, const Plan&) { recorded_thread(event); }

  void see_resume(const Event& event, const Plan& plan) {
    states.see_resume(integer(event, plan.meaning->paused_ns));
  }

  /// A checkpoint only advances the time.
  void see_checkpoint(const Event&, const Plan&) {}

  std::vector<Plan> plans_;  ///< By EventType::index.
  RawStack stack_;
};

Schedule::Schedule(const Reader& reader, OnInterval on_interval)
    : decoder_(std::make_unique<Decoder>(reader, std::move(on_interval))) {}
Schedule::~Schedule() = default;

bool Schedule::has_switches() const { return decoder_->states.has_switches(); }
bool Schedule::has_wakeups() const { return decoder_->states.has_wakeups(); }
bool Schedule::has_stacks() const { return decoder_->states.has_stacks(); }
bool Schedule::knows_recorded_threads() const { return decoder_->states.marks_recorded_threads(); }
bool Schedule::is_partly_seen(const Thread& thread) const { return decoder_->states.is_partly_seen(thread); }
int32_t Schedule::syscall_of(const Event& event) const { return decoder_->syscall_of(event); }
void Schedule::see(const Event& event) { decoder_->see(event); }
void Schedule::finish() { decoder_->states.finish(decoder_->horizon_ns); }
const Thread* Schedule::thread(int64_t tid) const { return decoder_->states.find(tid); }

void Schedule::lose(const Loss& loss) {
  // The kernel's losses name no thread.
  if (loss.may_hold_switches && !loss.pid && !loss.tid)
    decoder_->states.gaps().add(loss.begin_ns, loss.end_ns, loss.cpu.value_or(Gaps::all_cpus));
}

void Schedule::peek(int64_t tid, const OnInterval& on_interval) const {
  decoder_->states.peek(tid, on_interval);
}

void Schedule::turns(int32_t cpu, int64_t begin_ns, int64_t end_ns, const CpuTurns::OnTurn& on_turn) const {
  decoder_->states.turns_of(cpu).divide(begin_ns, end_ns, on_turn);
}

std::vector<Throttles::Piece> Schedule::throttled_pieces(int64_t tid, int64_t begin_ns,
                                                         int64_t end_ns) const {
  const Thread* const own = thread(tid);
  return decoder_->states.throttles().pieces_of(own != nullptr ? own->pid : 0, tid, begin_ns, end_ns);
}

void Schedule::turns_around(std::span<const Throttles::Piece> pieces, int32_t cpu, int64_t begin_ns,
                            int64_t end_ns, const OnWaitTurn& on_turn) const {
  const CpuTurns::OnTurn on_plain_turn = [&](const CpuTurns::Turn& turn) { on_turn(turn, nullptr); };
  for (const Throttles::Piece& piece : pieces | std::views::reverse) {
    const int64_t from_ns = std::max(piece.begin_ns, begin_ns), until_ns = std::min(piece.end_ns, end_ns);
    if (from_ns >= until_ns) continue;
    turns(cpu, until_ns, end_ns, on_plain_turn);
    on_turn({.begin_ns = from_ns, .end_ns = until_ns}, &piece);
    end_ns = from_ns;
  }
  turns(cpu, begin_ns, end_ns, on_plain_turn);
}

const OmittedStretches& Schedule::omitted_for(int64_t tid) const { return decoder_->states.omitted_for(tid); }

int64_t Schedule::last_run_ns(int64_t begin_ns, int64_t end_ns,
                              const std::function<bool(const Thread&)>& counts) const {
  int64_t last_ns = begin_ns;
  for (int32_t cpu = 0; cpu < decoder_->states.cpu_count(); ++cpu) {
    last_ns = std::clamp(decoder_->states.turns_of(cpu).known_since_ns(), last_ns, end_ns);
    turns(cpu, last_ns, end_ns, [&](const CpuTurns::Turn& turn) {
      const Thread* const holder = turn.end_ns > last_ns ? thread(turn.holder) : nullptr;
      if (holder != nullptr && counts(*holder)) last_ns = turn.end_ns;
    });
  }
  return last_ns;
}

}  // namespace weft::analysis
