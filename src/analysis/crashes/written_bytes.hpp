#pragma once

#include "analysis/crashes/places.hpp"
#include "analysis/crashes/trail.hpp"

namespace weft::analysis::crashes {

struct WrittenBytes {
  uint64_t begin = 0, end = 0;
  bool may_be_more = false;  ///< The search stopped in the middle of the loop or call.
  /// The store's instruction wrote nothing else, and is not in a system library.
  bool is_single = false;
};

/// The neighbouring bytes that were written with a store: by the same call of a library's function, or by the
/// same line of the program's own.
WrittenBytes find_written_bytes(Searcher& searcher, Places& places, const FoundStore& store);

}  // namespace weft::analysis::crashes
