#pragma once

// Finds the load or store on a trail that missed its object. The store that such a load reads is innocent, so
// the trail alone would blame the wrong line.

#include "analysis/crashes/places.hpp"
#include "analysis/crashes/stale_pointers.hpp"

namespace weft::analysis::crashes {

/// What the program asked the allocator for.
struct Allocation {
  uint64_t size = 0;      ///< 0 if it is not known.
  bool is_blank = false;  ///< It was given no contents, as it would be by calloc or realloc.
};

/// `inside` is in the allocator.
Allocation allocation_at(Searcher& searcher, Point inside);

/// Whether the address is just before or after the block, and not in the padding that the allocator adds.
bool is_beside(const MemoryRange& block, uint64_t address);

/// Where the pointer of an access came from. Empty if it has none, as for a variable that is reached
/// directly.
std::optional<Trail> follow_indirect_access(Searcher& searcher, const PointerUse& use);

/// For an access that faulted because it ran off its block. `trail` is that of its pointer or of its index.
std::optional<StrayAccess> find_run_off(Searcher& searcher, Places& places, const PointerUse& access,
                                        const Trail& trail);

/// The latest, if there is any.
std::optional<StrayAccess> find_stray_access(Searcher& searcher, Places& places, const Trail& trail);

}  // namespace weft::analysis::crashes
