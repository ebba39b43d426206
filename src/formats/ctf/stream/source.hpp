#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace weft::ctf {

/// The bytes of one stream file.
class Source {
 public:
  virtual ~Source() = default;
  /// Returns how many bytes it could read; errno says why where that is too few.
  virtual size_t read(uint64_t offset, std::span<std::byte> into) const = 0;

  std::string path;
  uint64_t size = 0;  ///< When the trace was opened. What is added later is not read.
};

/// Null if `path` is not a plain file. No descriptor is kept, as a trace can have more files than a process
/// may hold open.
std::unique_ptr<Source> file_source(const std::string& path);

/// A part of one source, held in memory with the slack that the decoder needs.
class Window {
 public:
  /// What is held from `offset` on, which may be nothing.
  std::span<const std::byte> from(const Source& source, uint64_t offset) const {
    if (&source != source_ || offset < offset_ || offset - offset_ > size_) return {};
    return {bytes_.get() + (offset - offset_), size_ - (offset - offset_)};
  }
  /// Replaces what is held by up to `size` bytes.
  std::span<const std::byte> load(const Source& source, uint64_t offset, size_t size);
  /// Whether nothing can be read after what is held.
  bool is_at_end() const { return is_at_end_; }
  /// Why the last load fell short of the file's size, or 0.
  int error() const { return error_; }

 private:
  const Source* source_ = nullptr;
  uint64_t offset_ = 0;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool is_at_end_ = false;
  int error_ = 0;
  std::unique_ptr<std::byte[]> bytes_;
};

}  // namespace weft::ctf
