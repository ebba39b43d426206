#pragma once

#include "capture/probes/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// Adds to `plan` the kernel's function of that name, or those that it matches as a glob. Throws Error.
void plan_kernel_functions(const std::string& name, const std::optional<symbols::Signature>& given,
                           ProbeDefinitions& definitions, ProbePlan& plan, Output& output);

}  // namespace weft::capture
