#pragma once

#include "analysis/explain/explanation.hpp"
#include "analysis/schedule/schedule.hpp"

namespace weft::analysis {

/// A thread takes another name when it execs, or whenever it likes. This gives it its last one throughout.
void give_last_names(Explanation& explanation, const Schedule& schedule);

}  // namespace weft::analysis
