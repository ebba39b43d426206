#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "capture/source.hpp"

namespace weft::capture {

/// What is being recorded, as far as the recording's end depends on it. As it stands it is the whole system.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual Target target() const { return {Target::system}; }
  /// Called once the sources have started.
  virtual void release() {}

  /// Readable when there is something for update() to notice.
  virtual std::vector<int> descriptors() const { return {}; }
  /// Notices what has ended, without waiting.
  virtual void update() {}
  virtual bool has_processes() const { return true; }
  /// The signal that a process has crashed with since the last call, or 0.
  virtual int take_crash() { return 0; }
};

/// The signal in a status from wait(), if it means a crash; otherwise 0.
int crash_signal_of(int wait_status);

/// A process that weft did not start. Throws Error.
std::unique_ptr<Subject> watch_process(pid_t pid);

}  // namespace weft::capture
