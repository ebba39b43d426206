#pragma once

#include <sys/types.h>

#include <functional>

#include "base/descriptor.hpp"

namespace weft::capture {

/// A small process that undoes a change outside the recorder. It acts when this object is destroyed or the
/// recorder is killed.
class Guardian {
 public:
  /// `undo` runs in that process, with a copy of `descriptor` and no other. The recorder may have threads, so
  /// `undo` must not allocate. Throws Error.
  Guardian(const char* name, int descriptor, const std::function<void(int)>& undo);
  Guardian(const Guardian&) = delete;
  /// Waits until the process has finished.
  ~Guardian();

 private:
  Descriptor socket_;  ///< The process waits until this end is shut down or closed.
  pid_t pid_ = -1;
};

}  // namespace weft::capture
