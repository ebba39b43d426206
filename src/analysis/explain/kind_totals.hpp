#pragma once

#include <weft/explain.hpp>

#include "analysis/explain/durations_over_time.hpp"
#include "spans/request_names.hpp"
#include "spans/span.hpp"

namespace weft::analysis {

/// What the first pass learns of one kind of span.
struct KindTotals {
  std::string name;
  std::string probed_function;  ///< Empty unless the spans are a probe's calls in a program.
  bool has_frame = true;        ///< As in model::SpanMeaning.
  bool is_request = false;
  bool has_end_event = false;  ///< False if the beginnings alone were recorded.
  spans::Durations durations;
  DurationsOverTime over_time;
  spans::RequestNames request_names;
  std::vector<spans::Durations> by_request_name;
  uint64_t tail_calls = 0;
  uint64_t unfinished = 0;
  bool crosses_threads = false;    ///< Whether any ended on another thread than it began on.
  int64_t longest_typical_ns = 0;  ///< The slow ones are compared with those that take no longer.
  // As in SpanKind.
  uint64_t slow = 0, kept = 0;
  bool is_partial = false;

  spans::Durations& durations_of_name(uint32_t number) {
    if (number >= by_request_name.size()) by_request_name.resize(number + 1, spans::Durations::coarse());
    return by_request_name[number];
  }
  SpanKind statistics() const;
};

inline bool is_call_in_goroutine(const spans::Span& span, const KindTotals& kind) {
  return span.is_keyed && !kind.probed_function.empty();
}

}  // namespace weft::analysis
