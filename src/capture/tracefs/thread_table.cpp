#include "capture/tracefs/thread_table.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace weft::capture {
namespace {

/// A thread still causes events after sched_process_exit, while it gives up its memory and files.
constexpr uint64_t exit_linger_ns = 2'000'000'000;

}  // namespace

const ThreadTable::Identity* ThreadTable::find(uint32_t host_tid, uint64_t time_ns) const {
  const auto thread = threads_.find(host_tid);
  if (thread == threads_.end()) return nullptr;
  const std::vector<Identity>& history = thread->second.history;
  return &*std::ranges::upper_bound(history.begin(), history.end() - 1, time_ns, {}, &Identity::until_ns);
}

void ThreadTable::set(uint32_t host_tid, uint64_t time_ns, const ctf_writer::Origin& origin,
                      Membership membership) {
  Thread& thread = threads_[host_tid];
  if (!thread.history.empty()) thread.history.back().until_ns = time_ns;
  thread.history.push_back({origin, never_ns, membership});
  thread.exit_ns = never_ns;
}

void ThreadTable::mark_exit(uint32_t host_tid, uint64_t time_ns) {
  if (const auto thread = threads_.find(host_tid); thread != threads_.end()) thread->second.exit_ns = time_ns;
}

std::vector<uint32_t> ThreadTable::living_members() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, thread] : threads_) {
    if (thread.exit_ns == never_ns && thread.history.back().membership == member) tids.push_back(tid);
  }
  return tids;
}

void ThreadTable::forget_before(uint64_t time_ns) {
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    auto& [history, exit_ns] = entry->second;
    std::erase_if(history, [&](const Identity& identity) { return identity.until_ns < time_ns; });
    const bool is_gone = exit_ns != never_ns && exit_ns + exit_linger_ns < time_ns;
    const bool is_bystander = history.size() == 1 && history[0].membership == bystander;
    entry = is_gone || is_bystander ? threads_.erase(entry) : std::next(entry);
  }
}

}  // namespace weft::capture
