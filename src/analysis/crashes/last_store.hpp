#pragma once

// Finds the store that a load read, among all threads. What a process has not written, its parent had at
// the fork.
//
// A thread's own stores are in order. Those of two threads are in order only if a reading of the clock after
// one is no later than a reading before the other. A store of another value than the load's is ruled out.

#include "analysis/crashes/history.hpp"

namespace weft::analysis::crashes {

struct Load {
  std::optional<Point> point;  ///< Empty for the end of the history.
  uint64_t address = 0;
  uint64_t size = 0;
  std::optional<uint64_t> value;  ///< If there is one, `size` is at most 8.
};

struct LastStore {
  /// One, if it is known; none, if no store fits; otherwise those whose order is not known.
  std::vector<FoundStore> candidates;
  /// The memory was written, but with another value than the load's.
  bool is_contradicted = false;
};

LastStore find_last_store(History& history, const Load& load);

/// What up to eight bytes held, if stores that are in order gave all of them.
std::optional<uint64_t> stored_value(History& history, const Load& load);

/// `size` bytes of a number, from its byte `offset`.
inline uint64_t slice(uint64_t number, uint64_t offset, uint64_t size) {
  number = offset < 8 ? number >> 8 * offset : 0;
  return size < 8 ? number & ((uint64_t{1} << 8 * size) - 1) : number;
}

}  // namespace weft::analysis::crashes
