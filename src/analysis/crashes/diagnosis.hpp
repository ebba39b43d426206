#pragma once

// Decides what kind of crash a fault is, and which value to follow.

#include "analysis/crashes/fatal_fault.hpp"
#include "analysis/crashes/stale_pointers.hpp"

namespace weft::analysis::crashes {

struct Diagnosis {
  Crash::Kind kind = Crash::Kind::unknown;
  Point point;             ///< After a jump to where no code is, that jump.
  size_t place_level = 0;  ///< The levels within it only report the failure.
  std::optional<uint64_t> address;
  bool is_misaligned = false;
  Crash::Subject subject = Crash::Subject::pointer;
  std::optional<Trail> trail;
  std::optional<Point> test, detour;
  std::optional<PointerUse> access;  ///< The load or store that faulted.
  std::optional<StaleUse> stale;
};

/// Without the memory's values it follows nothing.
Diagnosis diagnose(Searcher& searcher, const FatalFault& fatal);

/// For a signal that no instruction caused.
void diagnose_abort(Searcher& searcher, Diagnosis& diagnosis);

/// In free or realloc: returns whether it has found what is wrong with the block that it was given.
bool check_released_block(Searcher& searcher, Diagnosis& diagnosis);

/// Follows the target instead, if a return or a call went to the wrong code shortly before the fault.
void follow_detour(Searcher& searcher, Diagnosis& diagnosis);

/// Follows what the last conditional branch before `point`, in the same call of its function, tested.
void follow_last_test(Searcher& searcher, Point point, Diagnosis& diagnosis);

}  // namespace weft::analysis::crashes
