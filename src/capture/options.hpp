#pragma once

// What the user asked a recording to hold.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/contexts.hpp"

namespace weft::capture {

/// One -e or -u, with the --filter after it.
struct Selection {
  std::string pattern;
  std::string filter;

  bool operator==(const Selection&) const = default;
};

/// One --probe, with the --signature after it.
struct ProbeOptions {
  std::string target;
  std::optional<std::string> signature;

  bool operator==(const ProbeOptions&) const = default;
};

struct ChannelOptions {
  std::string name;  ///< Empty for the channel that exists without --channel.
  std::vector<Selection> kernel_events;
  std::vector<Selection> tracepoints;
  uint64_t buffer_bytes = 0;  ///< 0 leaves it to the source.
  bool blocking = false;
  Contexts contexts;
  uint32_t sample_hz = 0;
  std::vector<ProbeOptions> probes;
  bool overwrite = false;  ///< Keep only the newest `buffer_bytes` of events, in memory.
  bool explains = false;   ///< The channel of --explain, which the recording fills as far as it may.

  // Set by the recording.
  bool avoids_tracefs = false;  ///< Kernel events are to come from perf in any case.
  bool samples_faults = false;
  bool has_own_switches = false;  ///< perf's records of a thread's own switches, which need no privileges.
  bool has_scheduler_stacks = false;
  bool has_interrupt_stacks = false;  ///< The kernel's, after each sched_waking in an interrupt.

  bool operator==(const ChannelOptions&) const = default;
};

struct RecordingOptions {
  std::string output_path = "weft.trace";
  std::vector<ChannelOptions> channels;  ///< At least one.
  /// Unless this is false, the first channel takes every tracepoint where no channel picks any.
  bool records_tracepoints = true;
  /// Whether to attach to the tracepoints of a process that has a seccomp filter which weft has not.
  bool trusts_seccomp = false;
  std::string program;     ///< The first word of a command that is launched.
  uint64_t max_bytes = 0;  ///< The oldest files are removed to stay within it; 0 for no bound.
  std::optional<uint64_t> keep_free_bytes;  ///< Of the disk.
  bool is_converted_afterwards = false;     ///< To a trace.dat, which takes room too.

  bool explains() const { return channels.back().explains; }
};

}  // namespace weft::capture
