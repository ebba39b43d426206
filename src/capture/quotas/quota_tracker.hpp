#pragma once

// Works out when a cgroup was throttled from readings of its totals.
//
// The kernel refills a quota at fixed times, a period apart, and throttling ends with a refill. Each change
// in the count of periods narrows down those times, and a reading in the middle of what is left halves it.

#include <vector>

#include "capture/quotas/cpu_hierarchy.hpp"

namespace weft::capture {

/// Throttling that ended between two times.
struct QuotaRelease {
  uint64_t earliest_ns = 0, latest_ns = 0;
  uint64_t longest_ns = 0;  ///< The most that it lasted on any CPU.
  bool is_certain = false;  ///< Otherwise there may have been none.
};

class QuotaTracker {
 public:
  /// The counts were read between the two times.
  struct Reading {
    ThrottleCounts counts;
    uint64_t before_ns = 0, after_ns = 0;
  };

  /// `period_ns` is 0 if it is not known.
  QuotaTracker(uint64_t period_ns, const Reading& first)
      : period_ns_(period_ns), last_(first), active_ns_(first.after_ns) {}

  std::vector<QuotaRelease> see(const Reading& reading);
  uint64_t throttled_ns() const { return last_.counts.throttled_ns; }
  /// When the next reading is wanted.
  uint64_t next_reading_ns() const;

 private:
  void narrow_refill(uint64_t begin_ns, uint64_t end_ns);

  uint64_t period_ns_;
  Reading last_;
  uint64_t active_ns_;  ///< When the counts last changed.
  /// The latest refill lies between these; 0 until one has been seen.
  uint64_t refill_earliest_ns_ = 0, refill_latest_ns_ = 0;
};

}  // namespace weft::capture
