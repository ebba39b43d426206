#pragma once

// How long the spans that have no end are known to have lasted.

#include "analysis/explain/explanation.hpp"

namespace weft::analysis {

/// Sets each one's Span::end_ns to the last time at which it was open, by what the trace shows: its thread,
/// or for a keyed span its process, was alive and had not replaced its program, and no stack had lost its
/// function. Reads the selection from the first of them on.
void find_least_durations(Reader& reader, StackTable& stacks, std::span<const SpanKind> kinds,
                          std::span<OpenSpan> spans);

}  // namespace weft::analysis
