#pragma once

// How long the spans that have no end are known to have lasted.

#include "analysis/explain/kind_totals.hpp"
#include "analysis/spans/span.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {

/// Sets each one's Span::end_ns to the last time at which the trace shows it to be open. That needs its
/// thread, or for a keyed span its process, to be alive without an exec, and the thread's stacks to still
/// have the span's function. Reads the selection from the first of the spans on.
void find_least_durations(Reader& reader, StackTable& stacks, std::span<const KindTotals> kinds,
                          std::span<OpenSpan> spans);

}  // namespace weft::analysis
