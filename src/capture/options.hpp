#pragma once

// What the user asked a recording to hold.

#include <cstdint>
#include <string>
#include <vector>

namespace weft::capture {

/// One -e or -u, with the --filter after it.
struct Selection {
  std::string pattern;
  std::string filter;
};

struct ChannelOptions {
  std::string name;  ///< Empty for the channel that exists without --channel.
  std::vector<Selection> kernel_events;
  std::vector<Selection> tracepoints;
  uint64_t buffer_bytes = 0;  ///< 0 leaves it to the source.
  bool blocking = false;
};

struct RecordingOptions {
  std::string output_path = "weft.trace";
  std::vector<ChannelOptions> channels;
};

}  // namespace weft::capture
