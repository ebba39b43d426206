#pragma once

// The first pass over a trace. It measures every span, and picks those that are to be explained.

#include "analysis/commands/process_tree.hpp"
#include "analysis/explain/kind_totals.hpp"
#include "analysis/spans/span.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {

struct SlowSpan {
  Span span;
  // As in ExplainedSpan.
  bool is_unfinished = false;
  bool is_tail_call = false;
  bool is_command = false;  ///< It has no events of its own.
};

struct SlowestSpans {
  std::vector<KindTotals> kinds;  ///< By Span::kind.
  std::vector<SlowSpan> spans;    ///< Slowest first.
  std::optional<ProcessTree> command;
  // As in Explanation.
  uint64_t unpaired = 0;
  bool has_spans = false;
  std::optional<int64_t> threshold_ns;
  uint64_t omitted = 0;
  int64_t counted_begin_ns = 0, counted_end_ns = 0;
  bool is_counted_range = false;  ///< As CountedSpans::is_range.
};

using SpanTest = std::function<bool(const Span&)>;

/// Throws Error for a pattern or filter that fits no span. A span that fails `may_explain` is only counted.
SlowestSpans find_slowest_spans(Reader& reader, StackTable& stacks, const ExplainOptions& options,
                                const SpanTest& may_explain = {});

}  // namespace weft::analysis
