#include <algorithm>

#include "base/clock.hpp"
#include "capture/perf/follower.hpp"
#include "capture/perf/record_ids.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t pruning_period_ns = 500'000'000;

/// The cgroup can hold more than the target: the recorder itself, or the neighbours of the processes that -p
/// names. Their records are dropped unread.
class CgroupFollower final : public Follower {
 public:
  CgroupFollower(Tools tools, std::shared_ptr<const Cgroup> cgroup)
      : tools_(std::move(tools)), cgroup_(std::move(cgroup)) {}

  void attach() override {
    const std::optional<EventSetId> set = tools_.sets.open({PerfScope::cgroup, cgroup_->folder.get()});
    if (!set) throw Error(ENOENT, "cannot record the cgroup " + cgroup_->path, "it has been removed");
    add_listed();
    tools_.sets.enable(*set);
  }

  /// A process that leaves has no record of that, and would come back with other mappings.
  void update() override {
    if (monotonic_ns() < next_pruning_ns_) return;
    next_pruning_ns_ = monotonic_ns() + pruning_period_ns;
    const std::vector<uint32_t> inside = cgroup_->list_processes();
    for (auto entry = processes_.begin(); entry != processes_.end();) {
      // One that has just ended may still have records to come, so it stays for another period.
      const bool is_absent = !std::ranges::binary_search(inside, entry->first);
      const bool is_gone = std::exchange(entry->second.was_absent, is_absent) && is_absent;
      if (is_gone) tools_.processes.forget_process(entry->first);
      entry = is_gone ? processes_.erase(entry) : std::next(entry);
    }
  }

  std::vector<uint32_t> processes() const override {
    std::vector<uint32_t> pids;
    for (const auto& [pid, process] : processes_) {
      if (process.is_member) pids.push_back(pid);
    }
    return pids;
  }

  bool admit_task_record(std::span<const std::byte> record, uint64_t) override {
    const RecordIds ids = ids_of(record);
    if (ids.type == PERF_RECORD_LOST) add_listed();
    if (!ids.is_new_process() || ids.pid == 0) return ids.type == PERF_RECORD_LOST || is_member(ids.pid);
    const bool is_child_member = is_member(ids.parent_pid) && tools_.target.includes_children;
    processes_[ids.pid] = {is_child_member};
    return is_child_member;
  }

  bool admit_event_record(uint32_t, std::span<const std::byte> record) override {
    const RecordIds ids = ids_of(record);
    const bool names_thread = ids.type == PERF_RECORD_SAMPLE || ids.type == PERF_RECORD_SWITCH_CPU_WIDE ||
                              ids.type == PERF_RECORD_EXIT;
    return !names_thread || is_member(ids.pid);
  }

 private:
  struct Process {
    bool is_member = false;
    bool was_absent = false;  ///< From the cgroup's latest listing.
  };

  void add_listed() {
    for (const uint32_t pid : list_target_processes(tools_.target)) {
      if (!std::exchange(processes_[pid].is_member, true)) tools_.on_attach(pid);
    }
    for (const uint32_t own : list_recorder_processes()) processes_[own] = {};
  }

  /// A process that is not known yet has entered the cgroup from outside.
  bool is_member(uint32_t pid) {
    const bool takes_all = tools_.target.kind == Target::cgroup;
    // It is outside our pid namespace, or has just been reaped.
    if (pid == 0 || pid == UINT32_MAX) return takes_all;
    const auto [entry, is_new] = processes_.try_emplace(pid, Process{takes_all});
    if (is_new && pid == own_pid_) entry->second.is_member = false;
    if (is_new && entry->second.is_member) tools_.on_attach(pid);
    return entry->second.is_member;
  }

  Tools tools_;
  std::shared_ptr<const Cgroup> cgroup_;
  std::unordered_map<uint32_t, Process> processes_;
  uint32_t own_pid_ = static_cast<uint32_t>(::getpid());
  uint64_t next_pruning_ns_ = 0;
};

}  // namespace

std::unique_ptr<Follower> make_cgroup_follower(Follower::Tools tools, std::shared_ptr<const Cgroup> cgroup) {
  return std::make_unique<CgroupFollower>(std::move(tools), std::move(cgroup));
}

}  // namespace weft::capture
