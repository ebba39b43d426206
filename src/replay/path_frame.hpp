#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "replay/layout.hpp"

namespace weft::replay {

/// An array that is appended to through a pointer, so that an inner loop checks for room only once. A copy
/// has no spare room.
template <class Element>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer& other) : storage_(other.data(), other.data() + other.size_), size_(other.size_) {}
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;

  /// Returns the end, with room after it for `count` more. grow() then takes those that were written.
  Element* make_room(size_t count) {
    if (size_ + count > storage_.size()) [[unlikely]]
      storage_.resize(std::max(size_ + count, 2 * storage_.size()));
    return storage_.data() + size_;
  }
  void grow(size_t count) { size_ += count; }
  void append(Element element) {
    *make_room(1) = element;
    grow(1);
  }
  void append(std::span<const Element> elements) {
    std::copy_n(elements.data(), elements.size(), make_room(elements.size()));
    grow(elements.size());
  }
  void clear() { size_ = 0; }

  Element& operator[](size_t index) { return storage_[index]; }
  const Element* data() const { return storage_.data(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::span<const Element> view() const { return {data(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_ * sizeof(Element)}; }

 private:
  std::vector<Element> storage_;
  size_t size_ = 0;
};

/// A path frame and its side frames, uncompressed.
struct PathFrame {
  FrameHeader header;
  Buffer<uint32_t> words;
  Buffer<uint8_t> changes, deltas, times;
};

inline void append_wide(std::vector<uint32_t>& operands, uint64_t value) {
  operands.insert(operands.end(), {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)});
}

inline void append_leb128(Buffer<uint8_t>& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes.append(static_cast<uint8_t>(value | 0x80));
  bytes.append(static_cast<uint8_t>(value));
}

inline uint64_t take_leb128(std::span<const uint8_t>& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const uint8_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace weft::replay
