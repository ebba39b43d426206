#pragma once

#include "analysis/explain/division.hpp"
#include "analysis/explain/slowest_spans.hpp"

namespace weft::analysis {

/// The divisions of those of the slowest spans that are requests or a command, by their place among them. It
/// fills in the times of the command's processes.
std::map<size_t, Division> divide_spans(Reader& reader, SlowestSpans& slowest);

}  // namespace weft::analysis
