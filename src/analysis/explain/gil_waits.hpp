#pragma once

// Waits for Python's global interpreter lock.
//
// Such a wait times out every few milliseconds, to ask the holder for the lock, and then begins again. So
// most have no waker, and the recorder notes the holder instead. Many threads also make more of them than get
// stacks.

#include <set>
#include <unordered_map>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

struct PastInterval;

class GilWaits {
 public:
  /// If the interval is such a wait, marks `past` and gives it what it lacks: its holder, and its stack.
  void complete(const Interval& interval, PastInterval& past);
  /// Takes each thread's completed intervals in order.
  void remember(const PastInterval& past);

 private:
  /// A thread whose last wait for the lock has timed out.
  struct Retry {
    StackId stack;
    int64_t busy_ns = 0;  ///< For how long it has run or waited for anything else since.
  };

  std::set<std::pair<int64_t, uint64_t>> futexes_;  ///< By pid and address.
  std::unordered_map<int64_t, Retry> retries_;      ///< By tid.
};

}  // namespace weft::analysis
