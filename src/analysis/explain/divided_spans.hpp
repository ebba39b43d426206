#pragma once

#include "analysis/explain/division.hpp"
#include "analysis/explain/slowest_spans.hpp"

namespace weft::analysis {

struct DividedSpan {
  Division division;
  uint64_t goroutine = 0;  ///< As in ExplainedSpan.
};

/// Those of the slowest spans that are requests, calls in a goroutine or a command, by their place among
/// them. It fills in the times of the command's processes.
std::map<size_t, DividedSpan> divide_spans(Reader& reader, SlowestSpans& slowest, StackTable& stacks);

}  // namespace weft::analysis
