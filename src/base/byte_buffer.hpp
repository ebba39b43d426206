#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include "base/bytes.hpp"

namespace weft {

/// A growable buffer of bytes. Unlike std::string's, its appends are inlined.
class ByteBuffer {
 public:
  /// Makes room for `size` more bytes and returns where they go. Call advance() with the number written.
  std::byte* room(size_t size) {
    if (size >= capacity_ - size_) [[unlikely]]
      grow(size);
    return bytes_.get() + size_;
  }
  void advance(size_t size) { size_ += size; }

  /// In the machine's byte order.
  template <class Number>
  void put(Number number) {
    store(room(sizeof number), number);
    size_ += sizeof number;
  }
  void append(const void* from, size_t size) {
    if (size != 0) std::memcpy(room(size), from, size);
    size_ += size;
  }
  void append(std::string_view text) { append(text.data(), text.size()); }
  void append_zeroes(size_t size) {
    std::memset(room(size), 0, size);
    size_ += size;
  }
  /// The text, then a NUL.
  void put_c_string(std::string_view text) {
    append(text);
    put('\0');
  }
  /// The text's size as a `Size`, then the text.
  template <class Size>
  void put_sized(std::string_view text) {
    put(static_cast<Size>(text.size()));
    append(text);
  }

  std::byte* data() { return bytes_.get(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(bytes_.get()), size_}; }
  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }

 private:
  [[gnu::noinline]] void grow(size_t size) {
    capacity_ = std::max(2 * capacity_, size_ + size + 256);
    auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity_);
    std::copy_n(bytes_.get(), size_, larger.get());
    bytes_ = std::move(larger);
  }

  std::unique_ptr<std::byte[]> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace weft
