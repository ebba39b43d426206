#pragma once

// What the user asked a recording to hold. plan.hpp has what it will hold.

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

/// How a channel keeps its events, whichever source they come from.
struct ChannelSettings {
  std::string name;           ///< Empty for the channel that exists without --channel.
  uint64_t buffer_bytes = 0;  ///< 0 leaves it to the source.
  bool blocking = false;
  bool overwrite = false;  ///< Keep only the newest `buffer_bytes` of events, in memory.
  Contexts contexts;

  bool operator==(const ChannelSettings&) const = default;
};

struct ChannelOptions : ChannelSettings {
  std::vector<Selection> kernel_events;
  std::vector<Selection> tracepoints;
  std::vector<ProbeOptions> probes;
  std::vector<std::string> graphed_functions;  ///< The patterns of --function-graph.
  uint32_t sample_hz = 0;
  bool explains = false;  ///< --explain was given in this channel.

  bool operator==(const ChannelOptions&) const = default;
};

/// The channel that --explain adds.
inline constexpr const char* explain_channel_name = "explain";

/// --keep-slower-than and --keep-per-hour.
struct KeepOptions {
  uint64_t slower_than_ns = 0;
  uint64_t hourly_bytes = uint64_t{128} << 20;
};

struct RecordingOptions {
  std::string output_path = "weft.trace";
  std::vector<ChannelOptions> channels;  ///< At least one.
  /// Unless this is false, the first channel takes every tracepoint where no channel picks any.
  bool records_tracepoints = true;
  /// Whether the user vouches that the program's own seccomp filters allow the calls of its tracepoints.
  bool trusts_seccomp = false;
  bool finds_requests = true;  ///< On sockets, under --explain.
  bool is_of_cgroup = false;   ///< Whether the target is one.
  std::string program;         ///< The first word of a command that is launched.
  std::string arguments;       ///< All its words, each ended by a NUL.
  uint64_t max_bytes = 0;      ///< The oldest files are removed to stay within it; 0 for no bound.
  std::optional<uint64_t> keep_free_bytes;  ///< Of the disk.
  bool is_converted_afterwards = false;     ///< To a trace.dat, which takes room too.
  std::optional<KeepOptions> keep;          ///< Without it, every event is written.

  bool explains() const {
    for (const ChannelOptions& channel : channels) {
      if (channel.explains) return true;
    }
    return false;
  }
};

}  // namespace weft::capture
