#pragma once

#include <deque>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// The times for which a trace may lack some of the scheduler's events.
class Gaps {
 public:
  static constexpr int32_t all_cpus = -1;

  void add(int64_t begin_ns, int64_t end_ns, int32_t cpu);
  /// Where the last gap ends.
  int64_t latest_ns() const { return latest_ns_; }
  bool has_any_after(int64_t time_ns) const { return latest_ns_ > time_ns; }
  /// Whether a gap may hold the end of an open interval, which is known to have lasted until `seen_ns`.
  bool touches(const Interval& open, int64_t seen_ns) const;

  /// Gives an interval in pieces, of which those in and between gaps are unknown. The last piece keeps its
  /// state only if the event that ended the interval `confirms` that state.
  void split(Interval interval, bool confirms, const OnInterval& on_piece) const;

 private:
  struct Gap {
    int64_t begin_ns, end_ns;
    int32_t cpu;

    /// Whether the interval's state is certain even if this gap's events are missing.
    bool cannot_affect(const Interval& interval) const {
      if (interval.state == State::blocked) return interval.is_unborn;
      return interval.state == State::running && cpu != all_cpus && interval.cpu >= 0 && cpu != interval.cpu;
    }
  };

  std::deque<Gap> gaps_;  ///< In order, and apart.
  int64_t latest_ns_ = INT64_MIN;
};

}  // namespace weft::analysis
