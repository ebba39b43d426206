#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace weft::archive {

/// A private folder in $TMPDIR, which goes with this object. A shell waits to remove it in case the process
/// is killed, as a reader in a pipeline often is.
class Scratch {
 public:
  /// Throws Error.
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }

 private:
  void start_guardian();

  std::string path_;
  pid_t owner_ = ::getpid(), guardian_ = 0;
  Descriptor lifeline_;
};

}  // namespace weft::archive
