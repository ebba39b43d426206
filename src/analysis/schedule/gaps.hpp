#pragma once

#include <deque>
#include <functional>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// The times for which a trace may lack some of the scheduler's events.
class Gaps {
 public:
  /// Starts with what a flight recorder has overwritten, or a conversion has left out.
  explicit Gaps(const Reader& reader);

  /// Ignores a loss that cannot have held such events.
  void add(const Loss& loss);
  /// `cpu` is -1 for all.
  void add(int64_t begin_ns, int64_t end_ns, int32_t cpu);
  /// Where the last one ends.
  int64_t latest_ns() const { return latest_ns_; }
  /// After this, a conversion has kept none of them.
  int64_t horizon_ns() const { return horizon_ns_; }
  bool has_any_after(int64_t time_ns) const { return latest_ns_ > time_ns; }
  /// Whether one may hold the end of an interval that is still open, and was so at `seen_ns`.
  bool touches(const Interval& open, int64_t seen_ns) const;

  /// Gives an interval in pieces, of which those in gaps are unknown. So is what follows the last gap, or
  /// else the whole, unless the event that ended it is one that `confirms` its state.
  void split(Interval interval, bool confirms, const std::function<void(const Interval&)>& on_piece) const;

 private:
  struct Gap {
    int64_t begin_ns, end_ns;
    int32_t cpu;

    bool spares(const Interval& interval) const {
      if (interval.state == State::blocked) return interval.is_unborn;
      return interval.state == State::running && cpu >= 0 && cpu != interval.cpu;
    }
  };

  std::deque<Gap> gaps_;  ///< In order, and apart.
  int64_t latest_ns_ = INT64_MIN;
  int64_t horizon_ns_ = INT64_MAX;
};

}  // namespace weft::analysis
