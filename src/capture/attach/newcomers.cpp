#include "capture/attach/newcomers.hpp"

#include "base/proc.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t youth_ns = 1'000'000'000;

}  // namespace

Newcomers::Newcomers(uint32_t ancestor) : ancestor_(ancestor) {
  for (const uint32_t pid : list_processes()) known_[pid] = {};
}

bool Newcomers::is_wanted(uint32_t pid) const {
  if (ancestor_ == 0) return true;
  for (TaskStatus elder = TaskStatus(pid).parent(); elder.exists(); elder = elder.parent()) {
    if (elder.pid() == ancestor_) return true;
    if (const auto known = known_.find(elder.pid()); known != known_.end()) return known->second.is_wanted;
  }
  return false;
}

std::vector<uint32_t> Newcomers::look(uint64_t now_ns) {
  std::map<uint32_t, Process> living;
  std::vector<uint32_t> young;
  for (const uint32_t pid : list_processes()) {
    const auto known = known_.find(pid);
    const Process process =
        known != known_.end() ? known->second : Process{is_wanted(pid), now_ns + youth_ns};
    living[pid] = process;
    if (process.is_wanted && now_ns < process.young_until_ns) young.push_back(pid);
  }
  known_ = std::move(living);
  return young;
}

std::vector<uint32_t> Newcomers::all() const {
  std::vector<uint32_t> pids;
  for (const auto& [pid, process] : known_) {
    if (process.is_wanted) pids.push_back(pid);
  }
  return pids;
}

}  // namespace weft::capture
