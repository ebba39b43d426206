#pragma once

#include "analysis/explain/slowest_spans.hpp"

namespace weft::analysis {

/// Decides what the trace lacks: sets `notes` and `absence` of an explanation that is otherwise complete.
void add_notes(Explanation& explanation, const Reader& reader, const SlowestSpans& slowest,
               const ExplainOptions& options);

}  // namespace weft::analysis
