#include "model/arena.hpp"

#include <algorithm>

namespace weft::model {

void Arena::clear() {
  used_blocks_ = passed_bytes_ = 0;
  next_ = end_ = nullptr;
}

void Arena::next_block(size_t size) {
  // Blocks start small, since a trace can have thousands of streams that hold next to nothing.
  const size_t usual_size = size_t{2048} << std::min<size_t>(used_blocks_, 4);
  if (used_blocks_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[used_blocks_++];
  if (block.size <= size) {
    block.size = std::max(usual_size, size + size / 4 + alignment);
    block.bytes = std::make_unique_for_overwrite<std::byte[]>(block.size);
  }
  next_ = block.bytes.get();
  end_ = next_ + block.size;
  passed_bytes_ += block.size;
}

}  // namespace weft::model
