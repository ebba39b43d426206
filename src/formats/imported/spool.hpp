#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace weft::imported {

/// Bytes that are appended, and later read in any order. The first few MiB stay in memory, and the rest go to
/// a file with no name in $TMPDIR. Failures throw Error.
class Spool {
 public:
  void append(std::string_view bytes);
  void read(uint64_t offset, size_t size, char* into) const;
  uint64_t size() const { return size_; }

 private:
  std::string memory_;
  Descriptor file_;  ///< Has what follows `memory_`.
  uint64_t size_ = 0;
};

}  // namespace weft::imported
