#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "capture/source.hpp"

namespace weft::capture {

struct CrashedProcess {
  pid_t pid = 0;
  int signal = 0;  ///< 0 if none has crashed.
};

/// Watches a recording's target, to tell when it has crashed or ended. The base class itself serves the whole
/// system, which never crashes or ends.
class TargetMonitor {
 public:
  virtual ~TargetMonitor() = default;

  virtual Target target() const { return {Target::system}; }
  /// Called once the sources have started.
  virtual void release() {}

  /// Readable when there is something for update() to notice. They change with update().
  virtual std::vector<int> descriptors() const { return {}; }
  /// Notices what has ended, without waiting.
  virtual void update() {}
  virtual bool has_processes() const { return true; }
  /// Whether the command, or all that -p names, have ended, while their descendants run on.
  virtual bool has_only_descendants() const { return false; }
  /// The first that has crashed since the last call.
  virtual CrashedProcess take_crash() { return {}; }
};

/// The signal in a status from wait(), if it means a crash; otherwise 0.
int crash_signal_of(int wait_status);

using ListProcesses = std::function<std::vector<uint32_t>()>;

/// For any target but a launched one. `list_followed` gives the processes that the sources know to belong to
/// it. Throws Error.
std::unique_ptr<TargetMonitor> monitor_target(const Target& target, ListProcesses list_followed);

}  // namespace weft::capture
