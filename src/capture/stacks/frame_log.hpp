#pragma once

#include <unordered_set>

#include "capture/source.hpp"
#include "formats/side_files/side_files.hpp"

namespace weft::capture {

/// Stores in a trace the frames that have a name and no address, such as an interpreter's.
class FrameLog {
 public:
  explicit FrameLog(Output& output) : output_(output) {}

  /// Returns the number that stands for the frame in a stack.
  uint64_t add(const side_files::NamedFrame& frame);

 private:
  Output& output_;
  Descriptor file_;
  std::unordered_set<uint64_t> logged_;
};

}  // namespace weft::capture
