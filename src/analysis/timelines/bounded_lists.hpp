#pragma once

// Two ways of keeping a bounded number of items, out of any number.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace weft::analysis {

/// Keeps the longest items. They have `begin_ns` and `end_ns`.
template <class Item>
class Longest {
 public:
  explicit Longest(size_t capacity) : capacity_(capacity) {}

  /// Calls `make` only if the item is kept for now. Returns the earlier one that it displaces.
  template <class Make>
  std::optional<Item> offer(int64_t length_ns, Make make) {
    std::optional<Item> displaced;
    ++offered_;
    if (!would_keep(length_ns)) return displaced;
    if (items_.size() == capacity_) {
      std::ranges::pop_heap(items_, std::greater(), length_of);
      displaced = std::move(items_.back());
      items_.pop_back();
    }
    items_.push_back(make());
    std::ranges::push_heap(items_, std::greater(), length_of);
    return displaced;
  }
  bool would_keep(int64_t length_ns) const {
    return items_.size() < capacity_ || length_ns > length_of(items_[0]);
  }

  /// In no order. Their lengths may not be changed.
  std::vector<Item>& items() { return items_; }
  const std::vector<Item>& items() const { return items_; }
  uint64_t omitted() const { return offered_ - items_.size(); }

 private:
  static int64_t length_of(const Item& item) { return item.end_ns - item.begin_ns; }

  size_t capacity_;
  uint64_t offered_ = 0;
  std::vector<Item> items_;
};

/// Keeps every item, or every second, or every fourth, and so on.
template <class Item>
class Downsampled {
 public:
  /// `capacity` must be even.
  explicit Downsampled(size_t capacity) : capacity_(capacity) {}

  /// Calls `make` only if the item is kept for now.
  template <class Make>
  void offer(Make make) {
    if ((offered_++ & (stride_ - 1)) != 0) return;
    if (items_.size() == capacity_) {
      for (size_t index = 1; index < capacity_ / 2; ++index) items_[index] = std::move(items_[2 * index]);
      items_.resize(capacity_ / 2);
      stride_ *= 2;
    }
    items_.push_back(make());
  }

  const std::vector<Item>& items() const { return items_; }
  uint64_t omitted() const { return offered_ - items_.size(); }

 private:
  size_t capacity_;
  uint64_t offered_ = 0;
  uint64_t stride_ = 1;
  std::vector<Item> items_;
};

}  // namespace weft::analysis
