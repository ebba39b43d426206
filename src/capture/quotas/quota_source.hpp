#pragma once

#include <functional>
#include <memory>

#include "capture/source.hpp"

namespace weft::capture {

/// Writes weft:quota events, for --explain without BPF. It polls the cgroups of the recorded processes, since
/// the kernel has no tracepoint for throttling. `list_followed` is the other sources' followed_processes().
std::unique_ptr<Source> open_quota_source(const ChannelSettings& channel,
                                          std::function<std::vector<uint32_t>()> list_followed);

}  // namespace weft::capture
