#pragma once

#include <string>

#include "base/write_behind.hpp"

namespace weft::convert {

/// Writes to an open file, from a second thread. Failures throw Error, or present::OutputClosed.
class FileWriter {
 public:
  /// `file` must outlive this, and be open by the first write. `path` is for messages.
  FileWriter(const Descriptor& file, std::string path) : file_(file), path_(std::move(path)) {}
  FileWriter(const FileWriter&) = delete;

  void write(std::string_view bytes);
  /// Returns once all has been written.
  void finish() { write_behind_.finish(); }
  uint64_t size_bytes() const { return size_bytes_; }
  /// Throws the Error for an errno value, with its remedy.
  [[noreturn]] void fail(int code) const;

 private:
  void flush(std::string_view bytes) const;

  const Descriptor& file_;
  std::string path_;
  uint64_t size_bytes_ = 0;
  WriteBehind write_behind_{[this](const Descriptor&, std::string_view bytes) { flush(bytes); }};
};

}  // namespace weft::convert
