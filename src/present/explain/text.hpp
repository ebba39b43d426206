#pragma once

#include "analysis/explain/explanation.hpp"
#include "present/text/output.hpp"

namespace weft::present {

struct SpanStyle {
  bool has_colour = false;
  bool has_stacks = false;  ///< Every part, with its whole stack, rather than the main ones.
};

/// Each kind of span with its histogram, and under it those of its spans that are explained.
void put_text_spans(Output& output, const analysis::Explanation& explanation, analysis::StackTable& stacks,
                    SpanStyle style);

/// The threads that ran longest, and the longest waits for a CPU after a wake-up: at most `top` of each.
void put_text_threads(Output& output, const analysis::Explanation& explanation, size_t top);

/// "no events lost", "1,200 events lost"
std::string describe_losses(const analysis::Explanation& explanation);

}  // namespace weft::present
