#include "capture/ring/thread_ids.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <vector>

#include "base/descriptor.hpp"
#include "base/files.hpp"

namespace weft::capture {
namespace {

/// A task's ids, from the pid namespace of /proc inwards.
std::vector<uint32_t> read_ids(const std::string& path) {
  constexpr std::string_view label = "\nNSpid:";
  const std::string text = read_file(path).value_or("");
  std::vector<uint32_t> ids;
  const size_t line = text.find(label);
  if (line == std::string::npos) return ids;
  for (const char* position = text.c_str() + line + label.size(); *position == '\t';) {
    char* end = nullptr;
    const long id = std::strtol(position, &end, 10);
    if (id <= 0) break;
    ids.push_back(static_cast<uint32_t>(id));
    position = end;
  }
  return ids;
}

size_t own_depth() {
  static const size_t depth = std::max<size_t>(read_ids("/proc/self/status").size(), 1) - 1;
  return depth;
}

}  // namespace

std::string proc_folder_of(pid_t pid) {
  if (own_depth() > 0) {
    const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
    const std::vector<uint32_t> ids = read_ids(fmt::format("/proc/self/fdinfo/{}", process.get()));
    pid = ids.empty() ? 0 : static_cast<pid_t>(ids.front());
  }
  return fmt::format("/proc/{}", pid);
}

std::optional<uint32_t> ThreadIds::to_ours(uint32_t inner_tid) {
  std::map<std::string, Ids> living;
  std::optional<uint32_t> found;
  for (std::string& name : list_folder(tasks_folder_)) {
    Ids ids{};
    if (const auto known = by_folder_.find(name); known != by_folder_.end()) {
      ids = known->second;
    } else if (const auto all = read_ids(tasks_folder_ + name + "/status"); all.size() > own_depth()) {
      ids = {all.back(), all[own_depth()]};
    }
    if (ids.inner == inner_tid) found = ids.ours;
    living.emplace(std::move(name), ids);
  }
  by_folder_ = std::move(living);
  return found;
}

}  // namespace weft::capture
