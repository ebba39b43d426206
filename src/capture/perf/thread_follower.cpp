#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/clock.hpp"
#include "base/proc.hpp"
#include "capture/cgroup_watcher.hpp"
#include "capture/kernel_clock.hpp"
#include "capture/perf/follower.hpp"
#include "capture/perf/record_ids.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t closing_period_ns = 2'000'000'000;

/// Linux 5.13 can let new threads inherit an event while new processes do not.
bool can_inherit_in_threads_only() {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.exclude_kernel = attributes.inherit = attributes.inherit_thread = 1;
  return can_open_perf_event(attributes);
}

/// A child inherits its parent's events early in the fork, and shows in /proc and in a fork record only at
/// its end. So the child of a fork that was under way while the parent's events were opened may have none,
/// some or all of them. Such a child gets events of its own, and duplicate records are dropped.
class ThreadFollower final : public Follower {
 public:
  explicit ThreadFollower(Tools tools)
      : tools_(std::move(tools)),
        inherits_in_processes_(tools_.target.includes_children || !can_inherit_in_threads_only()) {
    if (tools_.target.kind == Target::cgroup) cgroup_watcher_.emplace(tools_.target);
  }

  void attach() override {
    follow_listed();
    is_starting_ = false;
    if (has_opened_any_ || cgroup_watcher_) return;
    throw Error(ESRCH, fmt::format("cannot record process {}", tools_.target.pid()), "it has ended");
  }

  void update() override {
    const bool has_entered = cgroup_watcher_ && check_cgroup();
    if (has_entered || !uncertain_.empty()) follow_listed();
    if (monotonic_ns() < next_closing_ns_) return;
    next_closing_ns_ = monotonic_ns() + closing_period_ns;
    // Processes that enter a cgroup and end would otherwise use the descriptors up.
    const std::vector<EventSetId> ended =
        cgroup_watcher_ ? tools_.sets.find_ended() : std::vector<EventSetId>();
    if (!ended.empty()) tools_.drain();
    for (const EventSetId set : ended) tools_.sets.close(set);
  }

  int descriptor() const override { return cgroup_watcher_ ? cgroup_watcher_->descriptor() : -1; }

  std::vector<uint32_t> processes() const override {
    std::vector<uint32_t> pids;
    for (const auto& [tid, thread] : threads_) {
      if (!thread.is_excluded) pids.push_back(thread.pid);
    }
    return pids;
  }

  bool admit_task_record(std::span<const std::byte> record, uint64_t time_ns) override {
    const RecordIds ids = ids_of(record);
    if (ids.type == PERF_RECORD_FORK) add_child(ids, time_ns);
    if (ids.type == PERF_RECORD_EXIT) threads_.erase(ids.tid);
    // Another thread's exec takes over the id of the first, which has just announced its exit.
    if (ids.type == PERF_RECORD_COMM && ids.tid == ids.pid && !threads_.contains(ids.tid))
      threads_[ids.tid] = {ids.pid, is_process_excluded(ids.pid)};
    if (tools_.target.includes_children || ids.pid == 0 || is_named(ids.pid)) return true;
    if (ids.is_new_process()) tools_.processes.on_fork(ids.parent_pid, ids.pid);
    return false;
  }

  bool admit_event_record(uint32_t cpu, std::span<const std::byte> record) override {
    if (!has_exclusions_ && !has_duplicates_) return true;
    const RecordIds ids = ids_of(record);
    if (ids.type == PERF_RECORD_SWITCH || ids.type == PERF_RECORD_EXIT) {
      // On one CPU a thread's switches alternate between in and out, so a repetition is a duplicate.
      const std::pair kind(ids.tid, ids.type << 16 | load<perf_event_header>(record.data()).misc);
      if (std::exchange(last_switch_by_cpu_[cpu], kind) == kind) return false;
    }
    if (!has_exclusions_) return true;
    const auto thread = threads_.find(ids.tid);
    // A thread's exit can reach the rings of births before it reaches this one.
    if (thread == threads_.end()) return ids.type != PERF_RECORD_EXIT || !is_process_excluded(ids.pid);
    return !thread->second.is_excluded;
  }

 private:
  struct Thread {
    uint32_t pid = 0;
    bool is_excluded = false;  ///< It has left the cgroup, or is a child under --no-children.
    /// When its own events were all open; 0 if it inherited them.
    uint64_t opened_ns = 0;
    bool may_have_been_forking = false;  ///< At that time, and no fork has been seen since.
  };

  bool is_named(uint32_t pid) const {
    return std::ranges::count(tools_.target.pids, static_cast<pid_t>(pid)) != 0;
  }

  bool is_process_excluded(uint32_t pid) const {
    return tools_.target.includes_children ? departed_pids_.contains(pid) : !is_named(pid);
  }

  void add_child(const RecordIds& ids, uint64_t time_ns) {
    // The parent may have two sets of events, or the child may have been listed first.
    if (ids.tid == 0 || threads_.contains(ids.tid)) return;
    Thread unknown;
    const auto found = threads_.find(ids.parent_tid);
    Thread& parent = found != threads_.end() ? found->second : unknown;
    const bool is_uncertain =
        uncertain_.contains(ids.parent_tid) || time_ns < parent.opened_ns ||
        (std::exchange(parent.may_have_been_forking, false) && time_ns < parent.opened_ns + longest_fork_ns);
    const bool is_left_out = !tools_.target.includes_children && !is_named(ids.pid);
    if (is_left_out && !inherits_in_processes_) return;
    const bool is_excluded = parent.is_excluded || is_left_out;
    threads_[ids.tid] = {ids.pid, is_excluded};
    if (ids.is_new_process()) departed_pids_.erase(ids.pid);
    has_exclusions_ = has_exclusions_ || is_excluded;
    if (is_uncertain && !is_excluded) uncertain_.insert(ids.tid);
  }

  void follow_listed() {
    for (int listing = 0; listing < max_listings; ++listing) {
      std::vector<uint32_t> tids = list_target_threads(tools_.target);
      tools_.drain();
      std::erase_if(tids, [&](uint32_t tid) { return threads_.contains(tid); });
      tids.insert(tids.end(), uncertain_.begin(), uncertain_.end());
      if (!follow(tids)) return;
    }
  }

  /// False if all of them have gone.
  bool follow(const std::vector<uint32_t>& tids) {
    const bool may_have_inherited = has_opened_any_;
    std::vector<EventSetId> sets;
    std::set<uint32_t> pids;
    for (const uint32_t tid : tids) {
      if (const std::optional<EventSetId> set = open(tid)) {
        sets.push_back(*set);
        pids.insert(threads_[tid].pid);
      }
      // The rings of births are small.
      tools_.drain();
    }
    if (sets.empty()) return false;
    if (may_have_inherited) {
      has_duplicates_ = true;
      tools_.processes.expect_duplicates();
    }
    has_opened_any_ = true;
    for (const uint32_t pid : pids) tools_.on_attach(pid);
    for (const EventSetId set : sets) tools_.sets.enable(set);
    return true;
  }

  std::optional<EventSetId> open(uint32_t tid) {
    uncertain_.erase(tid);
    std::optional<EventSetId> set;
    try {
      set = tools_.sets.open({PerfScope::thread, static_cast<int>(tid), inherits_in_processes_});
    } catch (const Error& error) {
      const uint32_t pid = TaskStatus(tid).pid();
      const bool is_refused = error.code() == EACCES || error.code() == EPERM;
      if (is_starting_ && (is_named(pid) || !is_refused)) throw;
      if (!is_exiting(tid)) {
        tools_.output.warn(
            fmt::format("process {} has no samples, probes or events with stacks\n  cause: {}\n  next: {}",
                        pid, error.cause(), error.remedy()));
      }
      threads_[tid] = {pid};
    }
    if (!set) return set;
    const TaskStatus status(tid);
    // A fork never sleeps interruptibly.
    const bool may_be_forking = status.text("State").find_first_of("RD") == 0;
    if (status.exists()) threads_[tid] = {status.pid(), false, kernel_clock_ns(), may_be_forking};
    return set;
  }

  /// Whether a thread has entered that has no events yet.
  bool check_cgroup() {
    const CgroupWatcher::Changes changes = cgroup_watcher_->check([this] {
      tools_.drain();
      std::vector<uint32_t> tids;
      for (const auto& [tid, thread] : threads_) {
        if (!thread.is_excluded) tids.push_back(tid);
      }
      return tids;
    });
    for (const uint32_t tid : changes.ended) threads_.erase(tid);
    for (const uint32_t tid : changes.left) {
      threads_[tid].is_excluded = has_exclusions_ = true;
      departed_pids_.insert(threads_[tid].pid);
    }
    bool has_new = false;
    for (const uint32_t tid : changes.entered) {
      const auto returned = threads_.find(tid);
      has_new = has_new || returned == threads_.end();
      if (returned == threads_.end()) continue;
      returned->second.is_excluded = false;
      departed_pids_.erase(returned->second.pid);
    }
    return has_new;
  }

  Tools tools_;
  bool inherits_in_processes_;
  std::optional<CgroupWatcher> cgroup_watcher_;
  std::unordered_map<uint32_t, Thread> threads_;  ///< The living ones that have events, or were refused them.
  std::set<uint32_t> uncertain_;                  ///< Children that may not have inherited every event.
  std::set<uint32_t> departed_pids_;
  std::unordered_map<uint32_t, std::pair<uint32_t, uint32_t>> last_switch_by_cpu_;
  uint64_t next_closing_ns_ = 0;
  bool is_starting_ = true;
  bool has_opened_any_ = false;
  bool has_exclusions_ = false;
  bool has_duplicates_ = false;
};

}  // namespace

std::unique_ptr<Follower> make_thread_follower(Follower::Tools tools) {
  return std::make_unique<ThreadFollower>(std::move(tools));
}

}  // namespace weft::capture
