#pragma once

// Finds a use after free. That a block was once freed is not enough, since its memory is handed out again:
// the pointer that was used must be older than the free.

#include "analysis/crashes/trail.hpp"

namespace weft::analysis::crashes {

/// An instruction that reaches an address through a pointer.
struct PointerUse {
  Point point;
  uint64_t address = 0;
  FreedBlock::Use kind = FreedBlock::Use::read;  ///< For `free`, the instruction is that function's first.
  bool is_unmapped = false;                      ///< It faulted, as nothing was mapped there.
};

struct StaleUse {
  PointerUse use;
  Release release;
  Point freed;
  std::optional<Point> allocated;  ///< Inside the allocator, or at the system call.
};

std::optional<Trail> follow_pointer(Searcher& searcher, const PointerUse& use, size_t max_steps = SIZE_MAX);

/// The loads and stores of a trail, the latest first.
std::vector<PointerUse> pointer_uses_of(const Trail& trail);

/// The first of the uses that is certain to come after the free.
std::optional<StaleUse> find_stale_use(Searcher& searcher, std::span<const PointerUse> uses);

}  // namespace weft::analysis::crashes
