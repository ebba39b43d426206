#pragma once

// Where compressed input is unpacked, and how large it may grow there.

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace weft {

/// $TMPDIR, or else /tmp.
std::string temporary_folder();

/// A file there that has no name, and so goes when it is closed. Throws Error.
Descriptor make_unnamed_file();

/// Counts what is unpacked from one input. It may have 256 MiB and so many times its own size, or else
/// $WEFT_MAX_UNPACKED; but never more than nine tenths of the free space.
class UnpackingBudget {
 public:
  /// `name` is the input's, for messages. Throws Error if the variable is no size.
  UnpackingBudget(std::string name, uint64_t packed_bytes, uint64_t ratio);

  /// Throws Error if that is too much.
  void spend(uint64_t bytes);
  /// Spends the bytes and writes them. Throws Error.
  void write(const Descriptor& file, std::string_view bytes);

 private:
  std::string name_;
  uint64_t allowed_bytes_;
  uint64_t room_bytes_ = UINT64_MAX;
  uint64_t spent_bytes_ = 0;
};

}  // namespace weft
