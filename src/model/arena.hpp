#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace weft::model {

/// A bump allocator. clear() frees everything at once, and keeps the memory for reuse.
class Arena {
 public:
  /// Uninitialised room, which stays where it is until clear().
  template <class Item>
  Item* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<Item> && alignof(Item) <= alignment);
    const size_t size = (count * sizeof(Item) + alignment - 1) & ~(alignment - 1);
    if (size >= static_cast<size_t>(end_ - next_)) next_block(size);
    std::byte* const room = next_;
    next_ += size;
    return reinterpret_cast<Item*>(room);
  }

  /// Roughly the bytes handed out since clear().
  size_t used_bytes() const { return passed_bytes_ - (end_ - next_); }
  void clear();

 private:
  static constexpr size_t alignment = 8;
  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    size_t size = 0;
  };

  void next_block(size_t size);

  std::vector<Block> blocks_;
  size_t used_blocks_ = 0;
  size_t passed_bytes_ = 0;
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
};

}  // namespace weft::model
