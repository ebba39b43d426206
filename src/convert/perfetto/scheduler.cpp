#include "convert/perfetto/scheduler.hpp"

#include <algorithm>
#include <cstring>

#include "convert/sources.hpp"

namespace weft::convert::perfetto {
namespace {

constexpr int32_t max_cpus = 1024;
constexpr size_t bundle_bytes = size_t{16} << 10;

/// Each event's field number in Perfetto's FtraceEvent.
enum Number : uint32_t {
  sched_switch = 4,
  cpu_frequency = 11,
  cpu_idle = 13,
  sched_wakeup = 17,
  sched_waking = 20,
  sched_wakeup_new = 114,
};

/// The plan has no steps for any other event.
Scheduler::Plan plan_for(const model::Meaning& meaning) {
  using model::Role;
  const int64_t base = meaning.priority_base;
  // Field 4 is the kernel's `success`, which was always 1 and has been removed.
  const auto wake = [&](Number number) {
    return Scheduler::Plan{
        number, {{meaning.comm, 1}, {meaning.tid, 2}, {meaning.priority, 3, base}, {meaning.cpu, 5}}};
  };
  switch (meaning.role) {
    case Role::cpu_switch:
      return {sched_switch,
              {{meaning.comm, 1},
               {meaning.tid, 2},
               {meaning.priority, 3, base},
               {meaning.state, 4},
               {meaning.next_comm, 5},
               {meaning.next_tid, 6},
               {meaning.next_priority, 7, base}}};
    case Role::waking:
      return wake(sched_waking);
    case Role::wakeup:
      return wake(sched_wakeup);
    case Role::birth:
      return wake(sched_wakeup_new);
    case Role::cpu_frequency:
      return {cpu_frequency, {{meaning.value, 1}, {meaning.cpu, 2}}};
    case Role::cpu_idle:
      return {cpu_idle, {{meaning.value, 1}, {meaning.cpu, 2}}};
    default:
      return {};
  }
}

bool is_original_waking(const EventType* type) {
  const model::Meaning& meaning = model::meaning_of(*type);
  return meaning.role == model::Role::waking && !meaning.is_stack_copy;
}

/// Indexes into a switch's steps.
constexpr size_t previous_step = 1;
constexpr size_t next_step = 5;
constexpr uint32_t state_number = 4;

bool is_at_least(std::string_view release, const char* wanted) {
  return ::strverscmp(std::string(release).c_str(), wanted) >= 0;
}

}  // namespace

Scheduler::Scheduler(const Job& job, Sequence& sequence)
    : job_(job),
      sequence_(sequence),
      has_wakings_(std::ranges::any_of(job.reader.event_types(), is_original_waking)),
      expects_reported_states_(
          is_at_least(environment_entry(merged_environment(job.reader), "kernel_release"), "4.14")),
      has_raw_states_(job.reader.traces().size()) {}

/// Since Linux 4.14, `prev_state` has its own encoding (TASK_REPORT), and Perfetto expects that from such a
/// kernel. Until version 2.11, LTTng recorded the raw task state instead. The only sign of that is a value
/// outside the encoding, after which the trace's states are translated.
uint64_t Scheduler::reported_state(uint64_t state, size_t trace) {
  constexpr uint64_t common_bits = 0x7f;
  constexpr uint64_t raw_dead = 0x80, raw_no_load = 0x400, raw_preempted = 0x1000;
  constexpr uint64_t dead = 0x10, idle = 0x80, preempted = 0x100;
  if (state > preempted) has_raw_states_[trace] = true;
  if (!expects_reported_states_ || !has_raw_states_[trace]) return state;
  if (state == raw_preempted) return preempted;
  if ((state & raw_no_load) != 0) return idle;
  return state == raw_dead ? dead : state & common_bits;
}

std::optional<Scheduler::Plan> Scheduler::plan(const EventType& type) {
  const model::Meaning& meaning = model::meaning_of(type);
  Plan plan = plan_for(meaning);
  if (meaning.is_stack_copy || plan.steps.empty() ||
      std::ranges::count(plan.steps, nullptr, &Plan::Step::field) != 0)
    return {};
  plan.flags = meaning.interrupt_flags;
  return plan;
}

Scheduler::Cpu* Scheduler::find(std::optional<int32_t> number) {
  if (!number || *number >= max_cpus) return nullptr;
  if (static_cast<size_t>(*number) >= cpus_.size()) cpus_.resize(*number + 1);
  return &cpus_[*number];
}

bool Scheduler::add(const Event& event, const Plan& plan) {
  Cpu* const cpu = find(event.cpu());
  if (cpu == nullptr) return false;
  int64_t tid = event.tid().value_or(cpu->running_tid.value_or(0));
  if (plan.number == sched_switch) {
    const auto previous = static_cast<int64_t>(event.value(*plan.steps[previous_step].field).bits());
    mismatch_count_ += cpu->running_tid.value_or(previous) != previous ? 1 : 0;
    cpu->running_tid = event.value(*plan.steps[next_step].field).bits();
    tid = previous;
  }
  // Perfetto makes a thread runnable at sched_waking alone.
  const bool stands_in = plan.number == sched_wakeup && !has_wakings_;
  wakeups_as_wakings_ += stands_in ? 1 : 0;
  {
    Message bundle(cpu->events);
    Message entry(bundle, FtraceEventBundle::event);
    entry.add_number(FtraceEvent::timestamp, sequence_.timestamp(event.time_ns()));
    entry.add_number(FtraceEvent::pid, static_cast<uint32_t>(tid));
    {
      Message fields(entry, stands_in ? sched_waking : plan.number);
      for (const auto& [field, number, addend] : plan.steps) {
        const Value value = event.value(*field);
        if (plan.number == sched_switch && number == state_number) {
          fields.add_number(number, reported_state(value.bits(), event.trace()));
          continue;
        }
        value.kind() == Kind::string ? fields.add_text(number, value.text())
                                     : fields.add_number(number, value.bits() + addend);
      }
    }
    if (plan.flags != nullptr)
      entry.add_number(FtraceEvent::common_flags, static_cast<uint32_t>(event.value(*plan.flags).bits()));
  }
  if (cpu->events.size() >= bundle_bytes) flush(*cpu);
  return true;
}

void Scheduler::add(const Loss& loss) {
  // The kernel's losses name no thread.
  Cpu* const cpu = loss.tid ? nullptr : find(loss.cpu);
  if (cpu == nullptr) return;
  flush(*cpu);
  cpu->follows_loss = true;
}

void Scheduler::flush(Cpu& cpu) {
  if (cpu.events.size() == 0) return;
  ByteBuffer bytes;
  Message bundle(bytes);
  bundle.add_number(FtraceEventBundle::cpu, static_cast<uint32_t>(&cpu - cpus_.data()));
  if (std::exchange(cpu.follows_loss, false)) bundle.add_number(FtraceEventBundle::lost_events, 1);
  bytes.append(cpu.events.view());
  cpu.events.clear();
  sequence_.add_encoded_packet(TracePacket::ftrace_events, bytes.view());
}

void Scheduler::finish() {
  for (Cpu& cpu : cpus_) flush(cpu);
  job_.omissions.count("wake-up", "sched_wakeup stands in for sched_waking, so the waker may be wrong") +=
      wakeups_as_wakings_;
  job_.omissions.count("CPU slice",
                       "the switch that ends them is not in the trace, so Perfetto shows no end") +=
      mismatch_count_;
}

}  // namespace weft::convert::perfetto
