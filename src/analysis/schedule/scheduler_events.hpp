#pragma once

// What each kind of event says about threads, whichever tracer wrote it.

#include <weft/reader.hpp>

#include "analysis/schedule/syscalls.hpp"

namespace weft::analysis {

/// Written when a pause ends, with its length as `paused_ns`.
constexpr std::string_view resume_event = "weft:resume";

struct SchedulerEvent {
  enum Meaning : uint8_t {
    nothing,
    cpu_switch,    ///< One thread leaves a CPU to another.
    own_switch,    ///< The event's own thread leaves or arrives.
    switch_stack,  ///< Where a thread left, for a switch that another event reports.
    waking,        ///< On the waker's CPU.
    waking_stack,
    interrupt_stack,  ///< The kernel's, for the waking before it on its CPU.
    wakeup,           ///< On either party's CPU, so it does not tell the waker.
    birth,
    syscall_entry,
    syscall_exit,
    sample,
    span,
    resume,
    checkpoint,  ///< The recording went on at least until now.
  };

  Meaning meaning = nothing;
  bool has_stack = false;
  /// Whether its trace has the scheduler's events from its very start.
  bool is_beside_switches = false;
  Architecture machine = Architecture::unknown;  ///< Of its trace.
  /// The thread that leaves or is woken.
  const Field *tid = nullptr, *comm = nullptr;
  const Field *next_tid = nullptr, *next_comm = nullptr;
  const Field* state =
      nullptr;  ///< The one that a thread leaves in; of an own switch, whether it is preempted.
  const Field* number = nullptr;  ///< A system call's; whether an own switch is outwards; a pause's length.
  const Field *arguments = nullptr, *result = nullptr;  ///< A system call's.
  const Field* flags = nullptr;
  const Field* has_ended = nullptr;  ///< Whether an own switch is the thread's last.

  bool is_switch() const { return meaning == cpu_switch || meaning == own_switch; }
  bool is_wake() const { return meaning == waking || meaning == wakeup || meaning == birth; }
};

/// By EventType::index.
std::vector<SchedulerEvent> find_scheduler_events(const Reader& reader);

}  // namespace weft::analysis
