#pragma once

#include <memory>

#include "capture/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// The kernel events of one channel, from a private tracefs instance. `buffer_bytes` is for each CPU. Throws
/// Error for an unknown event, a bad filter or a lack of permission.
std::unique_ptr<Source> open_tracefs_source(const TracefsPlan& channel);

}  // namespace weft::capture
