#include "capture/keep/event_kinds.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

struct EventUse {
  std::string_view name;
  EventKind::Use use;
  std::string_view thread_field;
};

/// The events to which formats/known_events gives a role in following threads.
constexpr EventUse event_uses[] = {
    {"sched:sched_switch", EventKind::cpu_switch, "prev_pid"},
    {"sched:sched_waking", EventKind::waking, "pid"},
    {"sched:sched_wakeup", EventKind::wakeup, "pid"},
    {"sched:sched_wakeup_new", EventKind::birth, "pid"},
    {"sched:sched_process_exec", EventKind::exec, "pid"},
    {"raw_syscalls:sys_enter", EventKind::syscall},
    {"raw_syscalls:sys_exit", EventKind::syscall},
    {"stack:switch", EventKind::wait_stack},
    {"stack:waiting", EventKind::waiting_stack},
    {"stack:waking", EventKind::waker_stack, "pid"},
    {"stack:interrupt", EventKind::interrupt_stack, "pid"},
    {"cpu:switch", EventKind::own_switch},
    {"cpu:sample", EventKind::sample},
    {"cpu:page_fault", EventKind::sample},
    {"weft:cgroup", EventKind::membership, "tid"},
    {"weft:throttled", EventKind::throttled, "tid"},
    {"weft:quota", EventKind::of_any_thread},
    {"go:running", EventKind::of_any_thread},
    {"go:runnable", EventKind::of_any_thread},
    {"go:waiting", EventKind::of_any_thread},
    {"go:stopped", EventKind::of_any_thread},
    {"go:wake", EventKind::of_any_thread},
    {"weft:checkpoint", EventKind::always},
    {"weft:crash", EventKind::always},
    {"request:unpaired", EventKind::always},
};

}  // namespace

EventKind::EventKind(const ctf_writer::EventLayout& layout, const SpanLayout* layout_of_span)
    : shape(layout), span_layout(layout_of_span), use(layout_of_span != nullptr ? span : plain) {
  const auto* const known = std::ranges::find(event_uses, layout.name, &EventUse::name);
  if (known == std::end(event_uses) || !layout.role.empty()) return;
  use = known->use;
  thread = shape.field(known->thread_field);
  next_thread = shape.field("next_pid");
  state = shape.field("prev_state");
  is_out = shape.field("is_out");
  has_ended = shape.field("has_ended");
  is_of_recorded_thread =
      (use != cpu_switch && use != waking && use != wakeup && use != waker_stack && use != interrupt_stack) ||
      shape.context("wait_site");
}

void EventKinds::catch_up() {
  while (kinds_.size() < trace_.layouts().size()) {
    const auto id = static_cast<ctf_writer::EventId>(kinds_.size());
    has_samples_ |=
        kinds_.emplace_back(trace_.layouts()[id], span_layouts_.find(id)).use == EventKind::sample;
  }
}

}  // namespace weft::capture
