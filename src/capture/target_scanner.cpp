#include "capture/target_scanner.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::capture {

TargetScanner::Changes TargetScanner::scan() {
  const bool follows_descendants = target_.kind == Target::running && target_.includes_children;
  if (follows_descendants && !may_descendants_have_changed()) return {};
  const std::vector<uint32_t> listed =
      follows_descendants ? list_descendants() : list_target_processes(target_);
  std::set<uint32_t> now(listed.begin(), listed.end());
  Changes changes;
  std::ranges::set_difference(now, members_, std::back_inserter(changes.added));
  std::ranges::set_difference(members_, now, std::back_inserter(changes.removed));
  members_ = std::move(now);
  return changes;
}

/// This is far cheaper than listing every process on the machine.
bool TargetScanner::may_descendants_have_changed() {
  // A process shows in /proc only some time after it has got its id.
  constexpr uint64_t settling_ns = 200'000'000;
  const std::string newest = read_file("/proc/sys/kernel/ns_last_pid").value_or("");
  if (newest.empty() || std::exchange(newest_pid_, newest) != newest) newest_pid_since_ns_ = monotonic_ns();
  const auto is_gone = [](uint32_t pid) { return ::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH; };
  const uint64_t last_scan_ns = std::exchange(scanned_ns_, monotonic_ns());
  return last_scan_ns < newest_pid_since_ns_ + settling_ns || std::ranges::any_of(members_, is_gone);
}

std::vector<uint32_t> TargetScanner::list_descendants() {
  const std::vector<uint32_t> all = list_processes();
  std::vector<uint32_t> found;
  if (all_processes_.empty()) {
    found = list_target_processes(target_);
  } else {
    std::ranges::copy_if(all, std::back_inserter(found), [&](uint32_t pid) {
      return members_.contains(pid) || (!all_processes_.contains(pid) && is_new_descendant(pid));
    });
  }
  all_processes_ = {all.begin(), all.end()};
  return found;
}

bool TargetScanner::is_new_descendant(uint32_t pid) const {
  const TaskStatus status(pid);
  for (TaskStatus parent = status.parent(); parent.exists(); parent = parent.parent()) {
    if (parent.pid() == static_cast<uint32_t>(::getpid())) return false;
    if (members_.contains(parent.pid())) return true;
    if (all_processes_.contains(parent.pid())) break;
  }
  // An orphan has a new parent, but keeps its session, which only the leader's descendants can be in.
  const pid_t session = ::getsid(static_cast<pid_t>(pid));
  return session > 0 && members_.contains(static_cast<uint32_t>(session));
}

}  // namespace weft::capture
