#include "analysis/schedule/scheduler_events.hpp"

#include <algorithm>

#include "model/environment.hpp"

namespace weft::analysis {
namespace {

const Field* find_of_kind(const EventType& type, std::initializer_list<std::string_view> names,
                          bool is_text) {
  for (const std::string_view name : names) {
    const Field* const field = type.find(name);
    if (field == nullptr || !field->type) continue;
    const Kind kind = field->type->kind;
    if (is_text ? kind == Kind::string : kind >= Kind::boolean && kind <= Kind::signed_integer) return field;
  }
  return nullptr;
}

/// Any event of a trace.dat may have a stack, so there that tells nothing of where it came from.
bool is_wefts_tracedat(const TraceInfo& trace) {
  return trace.format.starts_with("trace.dat") &&
         !model::environment_entry(trace.environment, "weft_layout").empty();
}

/// LTTng leaves out the system, and says "tid" where the kernel says "pid".
SchedulerEvent describe(const EventType& type, bool has_tracefs_switches) {
  const auto number = [&](std::initializer_list<std::string_view> names) {
    return find_of_kind(type, names, false);
  };
  const auto text = [&](std::string_view name) { return find_of_kind(type, {name}, true); };
  std::string_view name = type.name;
  if (name.starts_with("sched:")) name.remove_prefix(std::strlen("sched:"));
  SchedulerEvent event = {.has_stack = type.roles.user_stack.type || type.roles.kernel_stack.type};
  const auto mean = [&](SchedulerEvent::Meaning meaning, bool has_fields) {
    event.meaning = has_fields ? meaning : SchedulerEvent::nothing;
    return event;
  };
  if (name == "sched_switch" || name == "stack:switch") {
    event.tid = number({"prev_pid", "prev_tid"});
    event.next_tid = number({"next_pid", "next_tid"});
    event.state = number({"prev_state"});
    event.comm = text("prev_comm");
    event.next_comm = text("next_comm");
    if (name == "stack:switch" && has_tracefs_switches) return mean(SchedulerEvent::switch_stack, true);
    return mean(SchedulerEvent::cpu_switch, event.tid && event.next_tid && event.state);
  }
  if (name == "sched_waking" || name == "sched_wakeup" || name == "sched_wakeup_new" ||
      name == "stack:waking") {
    event.tid = number({"pid", "tid"});
    // LTTng's context can have a pid as well, which is the waker's.
    for (const Field& field : type.fields) event.tid = field.name == "tid" ? number({"tid"}) : event.tid;
    event.comm = text("comm");
    event.flags = number({"common_flags"});
    return mean(name == "sched_wakeup"                           ? SchedulerEvent::wakeup
                : name == "sched_wakeup_new"                     ? SchedulerEvent::birth
                : name == "stack:waking" && has_tracefs_switches ? SchedulerEvent::waking_stack
                                                                 : SchedulerEvent::waking,
                event.tid);
  }
  if (name == "cpu:switch") {
    event.number = number({"is_out"});
    event.state = number({"is_preempted"});
    event.has_ended = number({"has_ended"});
    return mean(SchedulerEvent::own_switch, event.number && event.state && event.has_ended);
  }
  event.number = number({name == resume_event ? "paused_ns" : "id"});
  if (name == resume_event) return mean(SchedulerEvent::resume, event.number);
  if (name == "weft:checkpoint") return mean(SchedulerEvent::checkpoint, true);
  if (name == "raw_syscalls:sys_enter") {
    event.arguments = type.find("args");
    return mean(SchedulerEvent::syscall_entry, event.number);
  }
  if (name == "raw_syscalls:sys_exit") {
    event.result = number({"ret"});
    return mean(SchedulerEvent::syscall_exit, event.number && event.result);
  }
  if (name == "stack:interrupt") return mean(SchedulerEvent::interrupt_stack, true);
  if (name == "cpu:sample") return mean(SchedulerEvent::sample, true);
  return mean(SchedulerEvent::span, type.purpose != Purpose::instant);
}

}  // namespace

std::vector<SchedulerEvent> find_scheduler_events(const Reader& reader) {
  const auto types = reader.event_types();
  std::vector<bool> has_tracefs_switches(reader.traces().size()), has_switches(reader.traces().size());
  for (const EventType* type : types) {
    const bool is_from_tracefs =
        type->name == "sched:sched_switch" &&
        (!type->roles.user_stack.type || is_wefts_tracedat(reader.traces()[type->trace]));
    if (is_from_tracefs) has_tracefs_switches[type->trace] = true;
    if (is_from_tracefs || type->name == "cpu:switch") has_switches[type->trace] = true;
  }
  std::vector<Architecture> machines;
  for (const TraceInfo& trace : reader.traces()) machines.push_back(architecture_of(trace));
  std::vector<SchedulerEvent> events;
  events.reserve(types.size());
  for (const EventType* type : types) {
    events.push_back(describe(*type, has_tracefs_switches[type->trace]));
    events.back().is_beside_switches = has_switches[type->trace];
    events.back().machine = machines[type->trace];
  }
  // Without switches, nothing would ever end the wait for a CPU that follows a wake-up.
  if (std::ranges::none_of(events, &SchedulerEvent::is_switch)) {
    for (SchedulerEvent& event : events) {
      if (event.is_wake()) event.meaning = SchedulerEvent::nothing;
    }
  }
  return events;
}

}  // namespace weft::analysis
