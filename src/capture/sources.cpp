#include "capture/sources.hpp"

#include <algorithm>

#include "capture/explain.hpp"
#include "capture/perf/perf_source.hpp"
#include "capture/ring/ring_source.hpp"
#include "capture/tracefs/pid_namespace.hpp"
#include "capture/tracefs/tracefs_source.hpp"
#include "capture/triggers.hpp"
#include "wire/rules.hpp"

namespace weft::capture {
namespace {

std::vector<ChannelOptions> tracepoint_channels(const RecordingOptions& options) {
  std::vector<ChannelOptions> channels = options.channels;
  std::erase_if(channels, [](const ChannelOptions& channel) { return channel.tracepoints.empty(); });
  if (channels.empty()) channels.emplace_back(options.channels.at(0)).tracepoints = {{.pattern = "*"}};
  const auto picks_requests = [](const ChannelOptions& channel) {
    return std::ranges::any_of(channel.tracepoints, [](const Selection& selection) {
      return selection.filter.empty() &&
             wire::pattern_picks(selection.pattern.c_str(), snapshot_request_event, wire::SiteKind::event);
    });
  };
  if (std::ranges::none_of(channels, picks_requests))
    channels.front().tracepoints.push_back({.pattern = snapshot_request_event});
  return channels;
}

}  // namespace

std::vector<std::unique_ptr<Source>> open_sources(RecordingOptions options) {
  // tracefs knows only the host's ids, which cannot be learnt for running threads without signalling them.
  const bool avoids_tracefs = options.program.empty() && !is_in_host_pid_namespace();
  for (ChannelOptions& channel : options.channels) channel.avoids_tracefs = avoids_tracefs;

  std::vector<std::unique_ptr<Source>> sources;
  if (options.explains()) sources.push_back(fill_explain_channel(options, avoids_tracefs));
  for (const ChannelOptions& channel : options.channels) {
    if (!channel.kernel_events.empty() && !has_perf_events(channel))
      sources.push_back(open_tracefs_source(channel));
  }
  if (auto perf = open_perf_source(options)) sources.push_back(std::move(perf));
  if (options.records_tracepoints)
    sources.push_back(open_ring_source(tracepoint_channels(options), options.trusts_seccomp));
  return sources;
}

}  // namespace weft::capture
