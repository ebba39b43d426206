#pragma once

// The calls of the C library's allocator, or of one that takes its place under the same names.

#include "analysis/crashes/last_store.hpp"

namespace weft::analysis::crashes {

enum class HeapRole : uint8_t { none, allocates, frees, reallocates };

struct HeapCall {
  HeapRole role = HeapRole::none;
  size_t level = 0;  ///< Of the outermost such function on the stack.

  bool exists() const { return role != HeapRole::none; }
};

/// A call of free or realloc, or a system call that unmapped pages.
struct Release {
  enum class Kind : uint8_t { free, realloc, unmapping };

  Kind kind = Kind::free;  ///< A realloc that has unmapped its block counts as a free.
  uint32_t thread = 0;
  uint64_t index = 0;         ///< Of the function's first instruction, or of the system call.
  uint64_t return_index = 0;  ///< For realloc, of its last. 0 if it has not returned.
  int64_t after_ns = 0;  ///< The latest reading of the clock before it or, for a system call, as it returned.
  uint64_t pointer = 0;
  uint64_t size = 0;  ///< From the block's header; 0 for an allocator that does not read one.

  /// A block whose size is not known is taken to be no larger than a page.
  bool may_hold(uint64_t address) const { return address - pointer < (size != 0 ? size : 4096); }
};

/// A call of munmap or mremap.
struct Unmapping {
  Release pages;
  uint64_t moved_to = 0;
};

class Heap {
 public:
  explicit Heap(History& history);

  HeapCall call_around(Point point);
  /// The first instruction of that call, where the registers have its arguments. They need not at the `call`
  /// instruction, which may be to a function that ends by jumping to the allocator.
  std::optional<Point> find_entry(Point point);
  /// The releases of blocks that may hold any of the addresses.
  std::vector<Release> find_releases(std::span<const uint64_t> addresses);
  /// The same bytes where they were before, if mremap has brought them to the load's address.
  std::optional<Load> before_move(const Load& load);

 private:
  const std::vector<Unmapping>& unmappings();

  History& history_;
  std::optional<std::vector<Unmapping>> unmappings_;  ///< Empty until they are needed.
  std::vector<HeapRole> roles_;                       ///< By function.
};

}  // namespace weft::analysis::crashes
