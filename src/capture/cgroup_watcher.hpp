#pragma once

#include <functional>

#include "capture/target.hpp"

namespace weft::capture {

/// Tells a source that follows threads by id which ones have entered or left a cgroup.
///
/// A write to a cgroup's files, which is how a process is moved in, is announced at once by inotify. Nothing
/// announces a departure, or a process that clone3 starts inside the cgroup, so those are polled for.
class CgroupWatcher {
 public:
  struct Changes {
    std::vector<uint32_t> entered;
    std::vector<uint32_t> left;   ///< They live on, outside the cgroup.
    std::vector<uint32_t> ended;  ///< The source has not seen their exits yet, or has missed them.
  };

  explicit CgroupWatcher(Target target);

  /// Readable when a cgroup's files have been written to. Negative if inotify is refused.
  int descriptor() const { return inotify_.get(); }
  /// Whether that has happened since the last call.
  bool take_notifications();

  /// Compares the cgroup's threads with the source's, if there is a notification or a poll is due.
  /// `list_followed` gives the threads that the source takes to be inside, up to date with every birth so
  /// far.
  Changes check(const std::function<std::vector<uint32_t>()>& list_followed);

 private:
  void watch_folders();

  Target target_;
  Descriptor inotify_;
  uint64_t next_poll_ns_ = 0;
};

}  // namespace weft::capture
