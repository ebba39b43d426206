#include "capture/sources.hpp"

#include "capture/perf/perf_source.hpp"
#include "capture/ring/ring_source.hpp"
#include "capture/tracefs/tracefs_source.hpp"

namespace weft::capture {
namespace {

std::vector<ChannelOptions> tracepoint_channels(const RecordingOptions& options) {
  std::vector<ChannelOptions> channels = options.channels;
  std::erase_if(channels, [](const ChannelOptions& channel) { return channel.tracepoints.empty(); });
  if (channels.empty()) channels.emplace_back(options.channels.at(0)).tracepoints = {{.pattern = "*"}};
  return channels;
}

}  // namespace

std::vector<std::unique_ptr<Source>> open_sources(const RecordingOptions& options) {
  std::vector<std::unique_ptr<Source>> sources;
  if (options.records_tracepoints) sources.push_back(open_ring_source(tracepoint_channels(options)));
  for (const ChannelOptions& channel : options.channels) {
    if (!channel.kernel_events.empty() && !has_perf_events(channel))
      sources.push_back(open_tracefs_source(channel));
  }
  if (auto perf = open_perf_source(options)) sources.push_back(std::move(perf));
  return sources;
}

}  // namespace weft::capture
