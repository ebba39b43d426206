#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "capture/cgroup.hpp"

namespace weft::capture {

/// Whose events are recorded. A process is always recorded with all of its threads, present and future.
struct Target {
  enum Kind : uint8_t {
    launched,  ///< A child that weft has forked, and holds just before its exec.
    running,   ///< Processes that were already running.
    cgroup,    ///< Whatever is in a cgroup or below it, at any time.
    system,
  };

  Kind kind = system;
  std::vector<pid_t> pids;  ///< One for `launched`, and one or more for `running`.
  /// Whether the descendants of `pids` are recorded, present and future. Only `running` can leave them out.
  bool includes_children = true;
  std::shared_ptr<const Cgroup> group;  ///< For `cgroup`.

  /// The first of `pids`.
  pid_t pid() const { return pids.at(0); }
};

/// The target's processes or threads that live now, by their ids in our pid namespace. The recorder and its
/// own descendants are left out, unless the target is the whole system or a launched command.
///
/// A listing is not atomic. A source first arranges to follow what the listed threads start, and then lists
/// again until nothing is new.
std::vector<uint32_t> list_target_processes(const Target& target);
std::vector<uint32_t> list_target_threads(const Target& target);
/// The recorder, its descendants, and a weft that has forked it.
std::vector<uint32_t> list_recorder_processes();
/// The most listings that a source makes in a row. A program that starts threads very fast could keep it
/// busy.
constexpr int max_listings = 32;

/// Whether a thread has gone, or has begun its exit.
bool is_exiting(uint32_t tid);
/// Whether a process has gone, or is a zombie with no threads left.
bool has_process_ended(uint32_t pid);

}  // namespace weft::capture
