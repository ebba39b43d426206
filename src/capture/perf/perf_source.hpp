#pragma once

#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// Whether a channel's kernel events come from the perf source, in the place of tracefs.
inline bool has_perf_events(const ChannelOptions& channel) {
  return !channel.kernel_events.empty() && (channel.contexts.needs_perf() || channel.avoids_tracefs);
}

/// One source for the samples, the probes, and the kernel events with stacks or counters, of all channels;
/// null if there are none. Throws Error.
std::unique_ptr<Source> open_perf_source(const RecordingOptions& options);

}  // namespace weft::capture
