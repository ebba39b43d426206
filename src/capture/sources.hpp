#pragma once

#include <memory>

#include "capture/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// The sources that the plan calls for. Started in this order and stopped in the reverse, they leave no
/// span outside the time that the kernel's events cover. Throws Error, which is a BpfRefusal if a plan
/// without BPF may still work.
std::vector<std::unique_ptr<Source>> open_sources(const RecordingPlan& plan);

}  // namespace weft::capture
