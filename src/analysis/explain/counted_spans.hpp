#pragma once

// The spans that a recorder has counted, of which the trace has the events of only a few.

#include <set>

#include <weft/reader.hpp>

#include "analysis/explain/durations_over_time.hpp"

namespace weft::analysis {

struct CountedKind {
  spans::Durations durations;
  DurationsOverTime over_time;
  std::map<std::string, spans::Durations> by_request_name;
  uint64_t slow = 0;
  uint64_t tail_calls = 0;
  uint64_t unfinished = 0;
  uint64_t unpaired = 0;  ///< Besides the unfinished.
  /// The trace and the beginning of the oldest spans that were open, and slow, at the last count.
  std::set<std::pair<size_t, int64_t>> open;
};

struct CountedSpans {
  std::map<std::string, CountedKind> kinds;
  /// They ended between these times.
  int64_t begin_ns = INT64_MAX, end_ns = INT64_MIN;
  /// Whether others ended outside those times, or may have.
  bool is_range = false;
};

/// Adds up the recorder's periods that overlap the reader's range of time.
CountedSpans read_counted_spans(Reader& reader);

}  // namespace weft::analysis
