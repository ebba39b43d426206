#pragma once

#include <weft/explain.hpp>

#include "spans/durations.hpp"

namespace weft::analysis {

/// What the first pass learns of one kind of span.
struct KindTotals {
  std::string name;
  std::string probed_function;  ///< Empty unless the spans are a probe's calls in a program.
  bool is_kernel_call = false;
  bool has_end_event = false;  ///< False if the beginnings alone were recorded.
  spans::Durations durations;
  uint64_t tail_calls = 0;
  uint64_t unfinished = 0;
  bool crosses_threads = false;  ///< Whether any ended on another thread than it began on.

  SpanKind statistics() const;
};

}  // namespace weft::analysis
