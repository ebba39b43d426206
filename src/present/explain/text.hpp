#pragma once

#include <weft/explain.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// The spans, the threads if they are asked for or there are no spans, and then the notes.
void put_text_explanation(Output& output, const Explanation& explanation, const ExplanationStyle& style);

/// The kinds of span that have the slowest, each with its histogram and those of its spans that are
/// explained.
void put_text_spans(Output& output, const Explanation& explanation, const ExplanationStyle& style);

/// The tree of a command's processes, with the critical path through it.
void put_text_processes(Output& output, const ExplainedSpan& command);

/// The threads that ran longest, and the longest waits for a CPU after a wake-up: at most `top` of each.
void put_text_threads(Output& output, const Explanation& explanation, size_t top);

}  // namespace weft::present
