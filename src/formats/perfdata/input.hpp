#pragma once

#include <ctime>
#include <string>

#include <weft/event.hpp>

#include "base/descriptor.hpp"
#include "formats/ftrace/byte_order.hpp"

namespace weft::perfdata {

using ftrace::Bytes;
using ftrace::Machine;

/// A file of records, read piece by piece, so that memory stays flat. Any thread may read.
class File {
 public:
  /// Throws Error.
  explicit File(std::string path);
  /// For what has been decompressed from the file at `path`.
  File(std::string path, Descriptor unpacked);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  timespec modified() const { return modified_; }
  /// Differs for another file, and once this one has changed.
  const std::string& version() const { return version_; }

  /// Returns how much it got, which is less than `size` only at the end of the file or at an I/O error.
  size_t read(uint64_t offset, void* to, size_t size) const;
  /// Empty unless the file has all of it, and it is within max_section_bytes.
  std::string section(uint64_t offset, uint64_t size) const;

  Warning damage(uint64_t offset, std::string message) const {
    return {path_, is_unpacked_ ? std::nullopt : std::optional(offset), std::move(message), true};
  }

 private:
  void measure();

  std::string path_, version_;
  Descriptor descriptor_;
  uint64_t size_ = 0;
  timespec modified_{};
  bool is_unpacked_ = false;
};

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Takes numbers and strings from the front of some bytes. Beyond their end it gives zeros, and remembers.
class Cursor {
 public:
  Cursor(Bytes bytes, Machine machine) : rest_(bytes), machine_(machine) {}

  Bytes take(uint64_t size) {
    if (size > rest_.size()) [[unlikely]] {
      is_short_ = true;
      return rest_ = {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  Bytes take(uint64_t count, uint64_t item_bytes) {
    return take(count <= UINT32_MAX ? count * item_bytes : UINT64_MAX);
  }
  uint8_t u8() { return static_cast<uint8_t>(number(1)); }
  uint16_t u16() { return static_cast<uint16_t>(number(2)); }
  uint32_t u32() { return static_cast<uint32_t>(number(4)); }
  uint64_t u64() { return number(8); }
  /// Up to a NUL, which is skipped.
  std::string_view c_string() { return ftrace::as_c_string(take(ftrace::as_c_string(rest_).size() + 1)); }
  /// A length, and that many bytes, of which the last are NULs.
  std::string_view padded_string() { return ftrace::as_c_string(take(u32())); }

  Bytes rest() const { return rest_; }
  bool is_short() const { return is_short_; }

 private:
  uint64_t number(size_t size) {
    const Bytes bytes = take(size);
    return bytes.empty() ? 0 : machine_.load_unsigned(bytes.data(), size);
  }

  Bytes rest_;
  Machine machine_;
  bool is_short_ = false;
};

}  // namespace weft::perfdata
