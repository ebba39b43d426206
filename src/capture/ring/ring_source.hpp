#pragma once

#include <memory>

#include "capture/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// The programs' own tracepoints, for all the channels that pick any.
std::unique_ptr<Source> open_ring_source(std::vector<TracepointPlan> channels, bool trusts_seccomp);

}  // namespace weft::capture
