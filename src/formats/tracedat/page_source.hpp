#pragma once

#include <array>

#include "formats/tracedat/prefetcher.hpp"

namespace weft::tracedat {

/// Where a page is among its CPU's.
struct PagePlace {
  size_t block;
  size_t index;
};

/// One CPU's pages. It keeps a few neighbouring blocks, so that a block stays valid while the one before and
/// the one after it are looked at.
class PageSource {
 public:
  PageSource(Storage& storage, Prefetcher& prefetcher, BlockIndex index)
      : storage_(storage), prefetcher_(prefetcher), index_(std::move(index)) {}
  PageSource(const PageSource&) = delete;
  PageSource& operator=(const PageSource&) = delete;
  ~PageSource();

  BlockIndex& index() { return index_; }
  /// The block must exist.
  const Block& block(size_t number);
  /// Says that the blocks after `number`, or before it, come next.
  void expect_more(size_t number, bool is_reverse);
  /// The first pages of a block. Valid until the next call.
  const Block& start_of(size_t number);

  // These look no further than the adjacent block, and give null beyond it.
  const Page* before(PagePlace place);
  const Page* after(PagePlace place, size_t distance = 1);

 private:
  static constexpr size_t lookahead = 3;

  struct Slot {
    Block block;
    size_t number = SIZE_MAX;
    bool is_requested = false;
  };

  Slot& claim(size_t number);

  Storage& storage_;
  Prefetcher& prefetcher_;
  BlockIndex index_;
  std::array<Slot, lookahead + 2> slots_;
  Block probe_;
};

}  // namespace weft::tracedat
