#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/error.hpp"
#include "capture/options.hpp"

namespace weft::capture {

/// What this machine lets this user record.
struct Abilities {
  bool is_in_host_pid_namespace = true;

  /// Only loading the programs can tell, so it is taken for granted until the BPF source has been refused.
  bool has_bpf = false;

  // The rest is probed only for --explain without BPF, which takes what it can get. Any other option that the
  // machine refuses is an error from its source.
  bool has_tracefs = false;
  bool has_perf = false;  ///< At least for the user code of the user's own programs.
  bool has_perf_tracepoints = false;
  /// Whether a stacktrace trigger writes to its own instance. Before Linux 5.17 it writes to the top buffer.
  bool has_instance_stack_triggers = false;
  std::set<std::string> kernel_events;  ///< Those of `explain_kernel_events` that the kernel has.
  std::optional<Error> refusal;         ///< Why the first of tracefs and perf's tracepoints is missing.
};

/// The kernel events that --explain records without BPF.
inline constexpr const char* explain_kernel_events[] = {"raw_syscalls:sys_enter", "raw_syscalls:sys_exit",
                                                        "sched:sched_wakeup_new", "sched:sched_switch",
                                                        "sched:sched_waking"};

/// Asks the kernel for as much as planning these options needs to know.
Abilities probe_abilities(const RecordingOptions& options, bool is_bpf_refused);

}  // namespace weft::capture
