#include "capture/target.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

bool has_ended(const TaskStatus& process) {
  return !process.exists() ||
         (process.text("State").find_first_of("ZX") == 0 && process.number("Threads") <= 1);
}

bool runs_our_program(uint32_t pid) {
  struct stat ours{}, theirs{};
  return ::stat("/proc/self/exe", &ours) == 0 &&
         ::stat((proc_folder_of(pid) + "/exe").c_str(), &theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

/// Every process's parent, from one pass over /proc.
class ProcessTree {
 public:
  ProcessTree() {
    // "Pid" and "PPid" are in the terms of /proc, which may belong to an outer pid namespace.
    std::map<uint64_t, uint32_t> pids_by_proc_id;
    std::vector<std::pair<uint64_t, uint32_t>> parents;
    for (const uint32_t pid : list_processes()) {
      const TaskStatus status(pid);
      if (has_ended(status)) continue;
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

/// These are never recorded: handling each of their events would cause more.
std::set<uint32_t> recorder_processes(const ProcessTree& tree) {
  std::set<uint32_t> own = tree.with_descendants({static_cast<uint32_t>(::getpid())});
  // `weft start` waits for its recorder to be ready.
  if (const auto parent = static_cast<uint32_t>(::getppid()); runs_our_program(parent)) own.insert(parent);
  return own;
}

/// Empty unless the recorder is among `members`, which spares the pass over /proc.
std::set<uint32_t> recorder_processes_among(const std::vector<uint32_t>& members) {
  const bool is_inside = std::ranges::binary_search(members, static_cast<uint32_t>(::getpid()));
  return is_inside ? recorder_processes(ProcessTree()) : std::set<uint32_t>();
}

}  // namespace

std::vector<uint32_t> list_recorder_processes() {
  const std::set<uint32_t> own = recorder_processes(ProcessTree());
  return {own.begin(), own.end()};
}

bool has_process_ended(uint32_t pid) { return has_ended(TaskStatus(pid)); }

bool is_exiting(uint32_t tid) {
  // Through task/, as the other stat file adds up all of the process's threads.
  const std::string folder = proc_folder_of(tid);
  // The flags are the seventh field after the name, which can hold anything but ends at the last parenthesis.
  const std::string line =
      read_file(folder + "/task" + folder.substr(folder.rfind('/')) + "/stat").value_or("");
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return true;
  std::string_view rest = std::string_view(line).substr(name_end + 2);
  for (int field = 0; field < 6; ++field) take_until(rest, ' ');
  constexpr uint64_t pf_exiting = 0x4;
  return (leading_number(rest).value_or(0) & pf_exiting) != 0;
}

std::vector<uint32_t> list_target_processes(const Target& target) {
  if (target.kind == Target::system) return list_processes();
  if (target.kind == Target::cgroup) {
    std::vector<uint32_t> pids = target.group->list_processes();
    for (const uint32_t own : recorder_processes_among(pids)) std::erase(pids, own);
    return pids;
  }
  std::vector<uint32_t> pids(target.pids.begin(), target.pids.end());
  if (!target.includes_children) {
    std::erase_if(pids, has_process_ended);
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
