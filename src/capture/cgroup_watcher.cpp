#include "capture/cgroup_watcher.hpp"

#include <sys/inotify.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t cgroup_poll_period_ns = 50'000'000;
/// A cgroup with very many threads is polled less often, so that polling takes a hundredth of a CPU at most.
constexpr uint64_t cgroup_poll_cost_ratio = 100;

}  // namespace

CgroupWatcher::CgroupWatcher(Target target)
    : target_(std::move(target)), inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  watch_folders();
}

void CgroupWatcher::watch_folders() {
  for (const std::string& folder : target_.group->list_folders())
    ::inotify_add_watch(inotify_.get(), folder.c_str(), IN_MODIFY | IN_CREATE);
}

bool CgroupWatcher::take_notifications() {
  bool has_any = false;
  bool has_new_folder = false;
  std::byte buffer[4096];
  for (ssize_t size = 0; inotify_ && (size = ::read(inotify_.get(), buffer, sizeof buffer)) > 0;) {
    has_any = true;
    for (const std::byte* at = buffer; at < buffer + size;) {
      const auto mask = load<uint32_t>(at + offsetof(inotify_event, mask));
      has_new_folder = has_new_folder || (mask & (IN_CREATE | IN_Q_OVERFLOW)) != 0;
      at += sizeof(inotify_event) + load<uint32_t>(at + offsetof(inotify_event, len));
    }
  }
  if (has_new_folder) watch_folders();
  return has_any;
}

CgroupWatcher::Changes CgroupWatcher::check(const std::function<std::vector<uint32_t>()>& list_followed) {
  if (!take_notifications() && monotonic_ns() < next_poll_ns_) return {};
  const uint64_t begin_cpu_ns = thread_cpu_ns();
  const std::vector<uint32_t> inside = list_target_threads(target_);
  const uint64_t cost_ns = thread_cpu_ns() - begin_cpu_ns;
  std::vector<uint32_t> followed = list_followed();
  std::ranges::sort(followed);

  Changes changes;
  std::ranges::set_difference(inside, followed, std::back_inserter(changes.entered));
  std::ranges::set_difference(followed, inside, std::back_inserter(changes.left));
  if (!changes.left.empty()) {
    // The first listing lacks those born since, and can miss one that moves between two subgroups.
    const std::vector<uint32_t> again = list_target_threads(target_);
    std::erase_if(changes.left, [&](uint32_t tid) { return std::ranges::binary_search(again, tid); });
  }
  std::erase_if(changes.entered, is_exiting);
  const auto ended = std::ranges::partition(changes.left, std::not_fn(is_exiting));
  changes.ended.assign(ended.begin(), ended.end());
  changes.left.erase(ended.begin(), ended.end());
  next_poll_ns_ = monotonic_ns() + std::max(cgroup_poll_period_ns, cost_ns * cgroup_poll_cost_ratio);
  return changes;
}

}  // namespace weft::capture
