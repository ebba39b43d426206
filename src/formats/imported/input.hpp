#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/descriptor.hpp"

namespace weft::imported {

/// Reads a file from its start to its end, through a window. Failures throw Error.
class Input {
 public:
  /// Text comes as UTF-8 with no byte-order mark, even if the file is in UTF-16, as PowerShell saves it.
  enum class Content : uint8_t { bytes, text };
  /// So many bytes beyond the window can be read, as simdjson needs.
  static constexpr size_t padding = 64;
  static constexpr size_t max_window_bytes = size_t{256} << 20;

  Input(std::string path, Content content);

  /// It expires at the next extend().
  std::string_view window() const { return {buffer_.data() + begin_, end_ - begin_}; }
  /// Lengthens the window. False at the end of the file, and if the window is_full().
  bool extend();
  /// Lengthens it to at least `size` bytes, if it can.
  bool extend_to(size_t size);
  bool is_full() const { return end_ - begin_ >= max_window_bytes; }
  /// Drops bytes from the start of the window.
  void skip(size_t size) {
    begin_ += size;
    offset_ += size;
  }
  /// Of the start of the window.
  uint64_t offset() const { return offset_; }

 private:
  size_t read(char* into, size_t size);
  size_t read_utf16(char* into, size_t size);

  std::string path_;
  Descriptor file_;
  uint64_t read_bytes_ = 0;
  std::unique_ptr<void, int (*)(iconv_t)> decoder_ = {nullptr, ::iconv_close};
  std::string buffer_;
  size_t begin_ = 0, end_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace weft::imported
