#include "capture/quotas/cpu_hierarchy.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/cgroup.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t ns_per_us = 1000;

bool holds_this_process(const std::string& folder) {
  const std::string pids = "\n" + read_file(folder + "/cgroup.procs").value_or("");
  return pids.find("\n" + std::to_string(::getpid()) + "\n") != std::string::npos;
}

uint64_t throttled_ns_in(std::string_view statistics) {
  return number_after(statistics, "throttled_time ")
      .value_or(number_after(statistics, "throttled_usec ").value_or(0) * ns_per_us);
}

}  // namespace

std::optional<CpuHierarchy> CpuHierarchy::find() {
  const std::optional<Cgroup> top = open_hierarchy_of("cpu");
  if (!top) return std::nullopt;
  CpuHierarchy hierarchy;
  hierarchy.is_v2_ = top->version == 2;
  hierarchy.top_ = top->path;
  std::string own = hierarchy.path_of("/proc/self");
  if (own == "/") own.clear();
  if (holds_this_process(top->path + own)) return hierarchy;
  // Where this process is found shows how the mount lies to the paths in /proc.
  const std::vector<std::string> folders = top->list_folders();
  const auto found = std::ranges::find_if(folders, holds_this_process);
  if (found == folders.end()) return hierarchy;
  const std::string below_top = found->substr(top->path.size());
  if (below_top.ends_with(own))
    hierarchy.root_below_top_ = below_top.substr(0, below_top.size() - own.size());
  if (own.ends_with(below_top)) hierarchy.top_below_root_ = own.substr(0, own.size() - below_top.size());
  return hierarchy;
}

uint64_t CpuHierarchy::root_id() const {
  struct stat status{};
  return top_below_root_.empty() && ::stat((top_ + root_below_top_).c_str(), &status) == 0 ? status.st_ino
                                                                                           : 0;
}

std::string CpuHierarchy::path_of(const std::string& proc_folder) const {
  return read_cgroup_path(proc_folder, is_v2_ ? "" : "cpu");
}

std::string CpuHierarchy::folder_of(const std::string& proc_folder) const {
  const std::string path = path_of(proc_folder);
  if (path.empty() || !(path + "/").starts_with(top_below_root_ + "/")) return {};
  std::string folder = top_ + root_below_top_ + path.substr(top_below_root_.size());
  if (path.starts_with("/..")) folder = real_path(folder).value_or("");
  if (folder.ends_with('/')) folder.pop_back();
  return (folder + "/").starts_with(top_ + "/") ? folder : "";
}

std::string CpuHierarchy::name_of(const std::string& folder) const {
  std::string name = folder.substr(top_.size());
  if ((name + "/").starts_with(root_below_top_ + "/")) name.erase(0, root_below_top_.size());
  name.insert(0, top_below_root_);
  return name.empty() ? "/" : name;
}

std::optional<CpuLimit> CpuHierarchy::read_limit(const std::string& folder) const {
  // No limit is "max" or "-1".
  const std::string text = read_file(folder + (is_v2_ ? "/cpu.max" : "/cpu.cfs_quota_us")).value_or("");
  const std::optional<uint64_t> quota_us = leading_number(text);
  if (!quota_us) return std::nullopt;
  const std::optional<uint64_t> period_us =
      is_v2_ ? number_after(text, " ")
             : leading_number(read_file(folder + "/cpu.cfs_period_us").value_or(""));
  return period_us ? std::optional(CpuLimit{*quota_us * ns_per_us, *period_us * ns_per_us}) : std::nullopt;
}

std::optional<ThrottleCounts> CpuHierarchy::read_counts(const std::string& folder) const {
  const std::optional<std::string> text = read_file(folder + "/cpu.stat");
  if (!text) return std::nullopt;
  return ThrottleCounts{number_after(*text, "nr_periods ").value_or(0),
                        number_after(*text, "nr_throttled ").value_or(0), throttled_ns_in(*text)};
}

bool CpuHierarchy::has_throttled_any() const {
  const std::optional<Cgroup> top = open_hierarchy_of("cpu");
  return top && std::ranges::any_of(top->list_folders(), [&](const std::string& folder) {
           return read_counts(folder).value_or(ThrottleCounts()).throttled_ns != 0;
         });
}

std::optional<ThrottleCounts> CpuHierarchy::read_counts_above_top() const {
  const bool is_root = is_v2_ ? ::access((top_ + "/cpu.max").c_str(), F_OK) != 0
                              : ::access((top_ + "/release_agent").c_str(), F_OK) == 0;
  // In this order, a release between the two readings makes the difference too small, never too large.
  const std::optional<std::string> all = is_root ? std::nullopt : read_file(top_ + "/cpu.stat.local");
  const std::optional<ThrottleCounts> own = all ? read_counts(top_) : std::nullopt;
  if (!own) return std::nullopt;
  return ThrottleCounts{.throttled_ns =
                            std::max(throttled_ns_in(*all), own->throttled_ns) - own->throttled_ns};
}

}  // namespace weft::capture
