#pragma once

// Who held a lock, at each moment of a wait for it.
//
// The kernel reports who woke a waiter, but not when that thread took the lock. Two things bound it:
//
// - While threads wait on a futex, every release wakes one of them. So between two such wake-ups the lock
//   had one holder, the thread that made the second.
// - Of several readers, only the last to unlock makes a wake-up. But each must run in order to unlock, so
//   the last one has been the only holder since any other thread last ran.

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
  explicit HolderFinder(RecentActivity& recent) : recent_(recent) {}

  RecentActivity& recent() { return recent_; }
  /// Divides a wait for a lock into one piece for each holder, in order. Any other wait is one piece.
  void divide(const PastInterval& wait, const std::function<void(const HeldInterval&)>& on_piece);

 private:
  /// A release that passed the lock to another waiter.
  struct Handover {
    Release release;
    uint32_t queue_length;
    int64_t queued_behind;
  };

  LockKind kind_of(const PastInterval& wait);
  std::vector<Handover> handovers_before(const PastInterval& wait) const;
  int64_t sole_holder_since_ns(const HeldInterval& piece, int64_t released_ns) const;
  int64_t next_wait_ns(const Release& release, int64_t until_ns);

  RecentActivity& recent_;
  std::unordered_map<StackId, LockKind> kinds_;  ///< Of futexes, by the stack that waited.
};

}  // namespace weft::analysis
