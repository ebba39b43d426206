#include "capture/target.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/proc.hpp"

namespace weft::capture {
namespace {

/// Every process's parent, from one pass over /proc.
class ProcessTree {
 public:
  ProcessTree() {
    // "Pid" and "PPid" are in the terms of /proc, which may belong to an outer pid namespace.
    std::map<uint64_t, uint32_t> pids_by_proc_id;
    std::vector<std::pair<uint64_t, uint32_t>> parents;
    for (const uint32_t pid : list_processes()) {
      const TaskStatus status(pid);
      const bool has_ended = status.text("State").starts_with('Z') && status.number("Threads") <= 1;
      if (!status.exists() || has_ended) continue;
      living_.insert(pid);
      pids_by_proc_id[status.number("Pid")] = pid;
      parents.emplace_back(status.number("PPid"), pid);
    }
    for (const auto& [parent, pid] : parents) children_.emplace(pids_by_proc_id[parent], pid);
  }

  bool has(uint32_t pid) const { return living_.contains(pid); }

  std::set<uint32_t> with_descendants(std::vector<uint32_t> pending) const {
    std::set<uint32_t> found;
    while (!pending.empty()) {
      const uint32_t pid = pending.back();
      pending.pop_back();
      if (!has(pid) || !found.insert(pid).second) continue;
      for (auto [child, end] = children_.equal_range(pid); child != end; ++child)
        pending.push_back(child->second);
    }
    return found;
  }

 private:
  std::set<uint32_t> living_;
  std::multimap<uint32_t, uint32_t> children_;
};

/// Recording the recorder would feed it its own work, without end.
std::set<uint32_t> recorder_processes(const ProcessTree& tree) {
  return tree.with_descendants({static_cast<uint32_t>(::getpid())});
}

/// Empty unless the recorder is among `members`, which spares the pass over /proc.
std::set<uint32_t> recorder_processes_among(const std::vector<uint32_t>& members) {
  const bool is_inside = std::ranges::binary_search(members, static_cast<uint32_t>(::getpid()));
  return is_inside ? recorder_processes(ProcessTree()) : std::set<uint32_t>();
}

}  // namespace

std::vector<uint32_t> list_target_processes(const Target& target) {
  if (target.kind == Target::system) return list_processes();
  if (target.kind == Target::cgroup) {
    std::vector<uint32_t> pids = target.group->list_processes();
    for (const uint32_t own : recorder_processes_among(pids)) std::erase(pids, own);
    return pids;
  }
  std::vector<uint32_t> pids(target.pids.begin(), target.pids.end());
  if (!target.includes_children) {
    std::erase_if(pids, [](uint32_t pid) { return !TaskStatus(pid).exists(); });
    return pids;
  }
  const ProcessTree tree;
  std::set<uint32_t> found = tree.with_descendants(std::move(pids));
  if (target.kind == Target::running) {
    for (const uint32_t own : recorder_processes(tree)) found.erase(own);
  }
  return {found.begin(), found.end()};
}

std::vector<uint32_t> list_target_threads(const Target& target) {
  std::vector<uint32_t> tids;
  if (target.kind == Target::cgroup) {
    tids = target.group->list_threads();
    for (const uint32_t own : recorder_processes_among(tids)) {
      for (const uint32_t tid : list_threads(own)) std::erase(tids, tid);
    }
    return tids;
  }
  for (const uint32_t pid : list_target_processes(target))
    std::ranges::copy(list_threads(pid), std::back_inserter(tids));
  return tids;
}

}  // namespace weft::capture
