#pragma once

// The first pass over a trace: every span's length, and which are to be explained.

#include "analysis/explain/explanation.hpp"

namespace weft::analysis {

/// Fills in `unpaired`, and `kinds` in the order of SpanTracker::names(). `spans` get their Span and how it
/// ended.
Explanation find_slowest_spans(Reader& reader, StackTable& stacks, const ExplainOptions& options);

}  // namespace weft::analysis
