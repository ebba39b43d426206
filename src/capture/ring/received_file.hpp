#pragma once

#include "base/descriptor.hpp"

namespace weft::capture {

/// A memfd that a program has sent.
class ReceivedFile {
 public:
  ReceivedFile() = default;
  /// Throws Error unless the file is sealed against shrinking.
  explicit ReceivedFile(Descriptor file);

  int descriptor() const { return file_.get(); }
  /// Whether every process has closed and unmapped it, if only by exit, exec or dlclose.
  bool is_released() const;

 private:
  Descriptor file_;
  bool can_detect_release_ = false;
};

}  // namespace weft::capture
