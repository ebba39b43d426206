#pragma once

#include "analysis/explain/explanation.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {

/// Adds up each thread's intervals. Beyond 20,000 threads, those that ran least are left out.
class ThreadTimeCounter {
 public:
  void add(const Interval& interval);
  /// By running time.
  std::vector<ThreadTimes> threads(const Schedule& schedule) const;

 private:
  struct Entry {
    Thread thread;
    ThreadTimes times;  ///< Without its `thread`.
  };

  void drop_least_active();

  IdMap<Entry> times_by_tid_;
};

}  // namespace weft::analysis
