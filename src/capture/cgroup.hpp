#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace weft::capture {

/// A control group, of either version.
struct Cgroup {
  Descriptor folder;  ///< Open for reading, as perf_event_open and BPF's maps take it.
  std::string path;   ///< Of the folder.
  int version = 2;
  uint32_t hierarchy_id = 0;  ///< The first column of /proc/PID/cgroup; 0 for v2.
  uint64_t id = 0;            ///< The folder's inode number, which is the kernel's id for the cgroup.

  /// The processes or threads that are in it or below it now, sorted. Those that our pid namespace cannot see
  /// are left out, and a cgroup that has been removed has none.
  std::vector<uint32_t> list_processes() const;
  std::vector<uint32_t> list_threads() const;
  /// The folders of this cgroup and of all below it, parents first.
  std::vector<std::string> list_folders() const;
  bool exists() const;
};

/// `path` is a cgroup's folder, or is relative to the top of a hierarchy, with or without a leading slash.
/// Where several hierarchies have it, the first in which it has a process is taken: v2, then systemd's, then
/// the others. Throws Error.
Cgroup open_cgroup(const std::string& path);

/// The top of the v1 hierarchy that has a controller, or else of v2. Empty if neither is mounted.
std::optional<Cgroup> open_hierarchy_of(std::string_view controller);

/// A task's path in the v1 hierarchy of a controller, or with none in v2. Empty if the task has gone.
std::string read_cgroup_path(const std::string& proc_folder, std::string_view controller);

/// The smallest cgroup that holds all of these threads, in the hierarchy that perf_event_open uses. Empty if
/// only the root does.
std::optional<Cgroup> find_common_perf_cgroup(const std::vector<uint32_t>& tids);

}  // namespace weft::capture
