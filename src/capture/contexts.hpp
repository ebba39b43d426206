#pragma once

// What --context adds to a channel's events.

#include <cstdint>
#include <string>
#include <vector>

namespace weft::capture {

/// What the kernel was able to do when an event happened.
enum class KernelState : uint8_t { preemptible, need_reschedule, migratable, interruptible };

struct Counter {
  std::string name;  ///< "page-faults"
  bool is_per_cpu = false;

  bool operator==(const Counter&) const = default;
};

struct Contexts {
  bool has_kernel_stack = false;
  bool has_user_stack = false;
  uint32_t stack_depth = 128;
  /// How much of a thread's stack the kernel copies for each event, for the recorder to unwind.
  uint32_t stack_bytes = 32 * 1024;
  std::vector<KernelState> states;
  std::vector<Counter> counters;

  /// Adds a context, named as in LTTng. Throws Error.
  void add(const std::string& name);
  /// Whether kernel events have to come from perf_event_open, as tracefs cannot give these.
  bool needs_perf() const { return has_kernel_stack || has_user_stack || !counters.empty(); }

  bool operator==(const Contexts&) const = default;
};

/// The names of all contexts except the counters.
std::vector<std::string> context_names();
const char* name_of(KernelState state);

/// From the common_flags and common_preempt_count of a kernel event.
bool is_in_state(KernelState state, uint8_t flags, uint8_t preempt_count);

}  // namespace weft::capture
