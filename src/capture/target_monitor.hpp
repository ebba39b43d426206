#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "capture/source.hpp"

namespace weft::capture {

/// Watches a recording's target, to tell when it has crashed or ended. This base class is for the whole
/// system, which does neither.
class TargetMonitor {
 public:
  virtual ~TargetMonitor() = default;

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
std::unique_ptr<TargetMonitor> watch_process(pid_t pid);

}  // namespace weft::capture
