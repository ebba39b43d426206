#pragma once

#include "analysis/comparison/recording.hpp"

namespace weft::analysis {

// Neither sample is empty.

/// Empty if either recording cannot account for its spans' time.
std::vector<CauseChange> compare_causes(const Both<ExplainedSample>& samples, bool is_slower);
/// Whether the spans would be within the margin, but for their waits for a CPU behind other programs.
bool is_due_to_other_programs(const Both<ExplainedSample>& samples, const Percentile& percentile);

}  // namespace weft::analysis
