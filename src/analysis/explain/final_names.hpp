#pragma once

#include "analysis/explain/explanation.hpp"
#include "analysis/schedule/schedule.hpp"

namespace weft::analysis {

/// A thread can change its name, and does at an exec. This gives each thread its last name throughout.
void apply_final_names(Explanation& explanation, const Schedule& schedule);

}  // namespace weft::analysis
