#pragma once

#include <string>
#include <weft/event.hpp>

#include "base/descriptor.hpp"
#include "formats/ftrace/byte_order.hpp"

namespace weft::tracedat {

using ftrace::Bytes;

/// Thrown where a part of the file makes no sense, and caught where reading can go on without that part.
struct Damage {
  uint64_t offset;
  std::string message;
};

/// The file, read piece by piece. A mapping would count every page read as resident, and turn a file that
/// shrinks into a crash. Any thread may read.
class File {
 public:
  /// Throws Error.
  explicit File(std::string path);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  /// Returns how much it got, which is less than `size` only at the end of the file or at an I/O error.
  size_t read(uint64_t offset, void* to, size_t size) const;
  /// The end of the sparse file's hole that `offset` is in; `offset` itself if it is in none.
  uint64_t hole_end(uint64_t offset) const;

  Warning warning(Damage damage) const { return {path_, damage.offset, std::move(damage.message), true}; }

 private:
  std::string path_;
  Descriptor descriptor_;
  uint64_t size_ = 0;
};

/// Reads numbers and strings one after another, from a range of the file or from memory. Reading past the
/// end throws Damage.
class Cursor {
 public:
  /// `what` names the part, for messages, and must be a literal.
  Cursor(const File& file, uint64_t offset, uint64_t size, ftrace::Machine machine, const char* what);
  /// `offset` is where the bytes came from.
  Cursor(std::string bytes, uint64_t offset, ftrace::Machine machine, const char* what);

  uint8_t u8() { return static_cast<uint8_t>(number(1)); }
  uint16_t u16() { return static_cast<uint16_t>(number(2)); }
  uint32_t u32() { return static_cast<uint32_t>(number(4)); }
  uint64_t u64() { return number(8); }
  /// Up to a NUL, which is skipped.
  std::string c_string();
  std::string bytes(uint64_t size);
  void skip(uint64_t size);
  /// The next `size` bytes, as a cursor of their own.
  Cursor part(uint64_t size, const char* what);

  /// In the file; for decompressed bytes, where their section starts.
  uint64_t offset() const { return file_ != nullptr ? position_ : origin_; }
  uint64_t left() const { return end_ - position_; }
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  uint64_t number(size_t size);
  void require(uint64_t size) const;
  void copy(void* to, size_t size);

  const File* file_ = nullptr;
  ftrace::Machine machine_;
  const char* what_;
  uint64_t origin_ = 0;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  std::string window_;
  uint64_t window_start_ = 0;
};

}  // namespace weft::tracedat
