#pragma once

#include <memory>

#include "capture/plan.hpp"
#include "capture/source.hpp"
#include "capture/stacks/kernel_stacks.hpp"

namespace weft::capture {

/// One source for the samples, the probes, and the kernel events with stacks or counters, of all channels.
/// `program` is the command that will be launched, if any. Throws Error.
std::unique_ptr<Source> open_perf_source(const std::vector<PerfPlan>& channels, const std::string& program,
                                         std::shared_ptr<KernelStacks> kernel_stacks);

}  // namespace weft::capture
