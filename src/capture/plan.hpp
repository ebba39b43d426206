#pragma once

// What a recording will hold, source by source. It follows from what the user asked for (options.hpp) and
// what the machine allows (abilities.hpp), and the sources are built from it (sources.hpp).

#include "capture/abilities.hpp"
#include "capture/options.hpp"

namespace weft::capture {

/// What one channel records through a tracefs instance.
struct TracefsPlan : ChannelSettings {
  std::vector<Selection> kernel_events;
  bool has_interrupt_stacks = false;  ///< The kernel's stack after each sched_waking in an interrupt.
  bool is_for_explain = false;        ///< The user picked none of these events.
  std::vector<std::string> graphed_functions;
};

/// What one channel records through perf_event_open.
struct PerfPlan : ChannelSettings {
  std::vector<Selection> kernel_events;
  std::vector<ProbeOptions> probes;
  uint32_t sample_hz = 0;
  bool samples_faults = false;
  bool has_own_switches = false;  ///< perf's records of a thread's own switches, which need no privileges.
  bool has_scheduler_stacks = false;
  std::string
      logged_command;  ///< As RecordingOptions::arguments; empty if its processes are not to be logged.
  bool is_for_explain = false;
};

/// What --explain records through BPF.
struct BpfPlan : ChannelSettings {
  uint32_t sample_hz = 0;
  /// While the recorded threads keep a CPU busy, and while they do so deep in Python. 0 for no other rate.
  uint32_t busy_sample_hz = 0, deep_sample_hz = 0;
  bool drops_old_events = false;  ///< By --overwrite or --max-size.
  bool finds_requests = true;
  bool follows_cgroup = true;
  std::string logged_command;  ///< As in PerfPlan.
};

/// What one channel records of the programs' own tracepoints.
struct TracepointPlan : ChannelSettings {
  std::vector<Selection> tracepoints;
};

struct RecordingPlan {
  /// The user's channels, and then one named "explain" if there is --explain.
  std::vector<ChannelSettings> channels;

  /// The channel that gets weft:checkpoint events.
  std::optional<ChannelSettings> checkpoints;
  std::optional<BpfPlan> bpf;
  /// The channel that gets weft:quota events, for --explain without BPF.
  std::optional<ChannelSettings> quotas;
  std::vector<TracefsPlan> tracefs;
  std::vector<PerfPlan> perf;
  std::vector<TracepointPlan> tracepoints;

  std::string program;  ///< As in RecordingOptions.
  bool trusts_seccomp = false;

  /// Where the plan falls short of the options. They are shown when the recording starts.
  std::vector<std::string> warnings;
};

/// Does no I/O.
RecordingPlan make_plan(const RecordingOptions& options, const Abilities& abilities);

}  // namespace weft::capture
