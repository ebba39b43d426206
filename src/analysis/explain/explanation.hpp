#pragma once

// Makes an Explanation. The first pass over the trace is in slowest_spans.hpp.

#include <weft/explain.hpp>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// The symbolizer that an explanation's stacks need.
Symbolizer make_symbolizer(const Reader& reader, const ExplainOptions& options);

/// As weft::explain(), but it reads with this very reader: twice, and once more from the first span that is
/// unfinished. The result's stack ids are those of `stacks`.
Explanation explain_trace(Reader& reader, StackTable& stacks, const ExplainOptions& options);
Explanation explain_trace(Reader& reader, const ExplainOptions& options);

struct SlowestSpans;
/// What follows the first pass. The result's spans are in the order of `slowest`'s.
Explanation explain_spans(Reader& reader, StackTable& stacks, SlowestSpans& slowest,
                          const ExplainOptions& options);

}  // namespace weft::analysis
