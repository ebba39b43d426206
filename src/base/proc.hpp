#pragma once

// What /proc says of processes and threads. Every id, given or returned, is that of our own pid namespace.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The /proc folder of a process or thread. Its name differs from `id` if /proc belongs to an outer pid
/// namespace, as after `unshare -pf`. In that case, before Linux 6.9, only processes are found.
std::string proc_folder_of(uint32_t id);

/// The /proc folder that shows a process's memory, files and namespaces. Once the main thread has ended, that
/// is another thread's.
std::string living_folder_of(uint32_t pid);

/// The contents of /proc/ID/status, which are empty if the task has gone.
class TaskStatus {
 public:
  explicit TaskStatus(uint32_t id) : TaskStatus(proc_folder_of(id) + "/status") {}
  explicit TaskStatus(const std::string& path);
  static TaskStatus own() { return TaskStatus("/proc/self/status"); }

  bool exists() const { return !text_.empty(); }
  std::string_view text(std::string_view name) const;
  /// The first number of a line, or 0.
  uint64_t number(std::string_view name, int base = 10) const;

  /// 0 if the task lies outside our pid namespace.
  uint32_t tid() const;
  uint32_t pid() const;
  /// The id in the task's own pid namespace.
  uint32_t innermost_tid() const;
  TaskStatus parent() const { return named_by("PPid"); }
  /// The status of the thread that has attached to this one with ptrace.
  TaskStatus tracer() const { return named_by("TracerPid"); }
  /// Whether the task has a seccomp filter that this process may lack. A filter that both have is a
  /// container's.
  bool has_own_seccomp_filter() const;

 private:
  TaskStatus named_by(std::string_view name) const;
  /// The topmost of this task and its ancestors that has that many seccomp filters.
  TaskStatus first_with_filters(uint64_t count) const;

  std::string text_;
};

std::vector<uint32_t> list_processes();
std::vector<uint32_t> list_threads(uint32_t pid);

/// A line of a maps file.
struct MapsEntry {
  uint64_t begin, end, offset, inode;
  bool is_readable, is_writable, is_executable, is_shared;
  std::string_view name;
};

/// The names point into `listing`.
std::vector<MapsEntry> parse_maps(std::string_view listing);

}  // namespace weft
