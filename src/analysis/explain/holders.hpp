#pragma once

// Who held a lock, at each moment of a wait for it.
//
// The kernel reports who woke a waiter, but not when that thread took the lock. Two things bound it:
//
// - While threads wait on a futex, every release wakes one of them. So between two such wake-ups the lock
//   had one holder, the thread that made the second.
// - Readers come and go with no wake-up until the last one goes. But each must run to let go, so the last
//   has held the lock at least since any other thread last ran.

#include <unordered_map>

#include "analysis/explain/causes.hpp"
#include "analysis/explain/history.hpp"

namespace weft::analysis {

/// A piece of a wait, whose waker is the thread that released the lock at its end.
struct HeldInterval {
  PastInterval interval;
  Holders holders = Holders::one;
  uint32_t queue_length = 0;  ///< As in Part.
  int64_t queued_behind = 0;
};

class HolderFinder {
 public:
  explicit HolderFinder(Surroundings& surroundings) : around_(surroundings) {}

  Surroundings& surroundings() { return around_; }
  /// Gives a blocked interval in pieces, in order; whole if it is no wait for a lock.
  void divide(const PastInterval& wait, const std::function<void(const HeldInterval&)>& on_piece);

 private:
  struct Turn {
    Release release;
    uint32_t queue_length;
    int64_t queued_behind;
  };

  LockKind kind_of(const PastInterval& wait);
  std::vector<Turn> turns_before(const PastInterval& wait) const;
  int64_t sole_holder_since_ns(const HeldInterval& piece, int64_t released_ns) const;
  int64_t next_wait_ns(const Release& release, int64_t until_ns);

  Surroundings& around_;
  std::unordered_map<StackId, LockKind> kinds_;  ///< Of futexes.
};

}  // namespace weft::analysis
