#pragma once

#include <deque>

#include <weft/explain.hpp>

#include "spans/durations.hpp"

namespace weft::analysis {

/// The lengths of spans by when they ended, in a bounded number of periods. A period is a second times a
/// power of two, and grows as more time is seen.
class DurationsOverTime {
 public:
  void add(int64_t end_ns, int64_t duration_ns) { period_at(end_ns).add(duration_ns); }
  /// Spans of which it is only known that they ended between two times.
  void add(int64_t begin_ns, int64_t end_ns, const spans::Durations& durations);

  /// Empty if there are too few spans, or they took too little time, for a change to show.
  std::vector<SpanPeriod> periods() const;

 private:
  spans::Durations& period_at(int64_t time_ns);
  void double_length();

  std::deque<spans::Durations> periods_;
  int64_t first_ = 0;   ///< The first period's number, counted from the time 0.
  unsigned shift_ = 0;  ///< A period is the shortest one times two to this power.
  bool has_counts_ = false;
};

}  // namespace weft::analysis
