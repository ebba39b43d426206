#include "capture/quotas/quota_source.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/proc.hpp"
#include "capture/kernel_clock.hpp"
#include "capture/quotas/quota_events.hpp"
#include "capture/quotas/quota_tracker.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t member_scan_period_ns = 20'000'000;
/// Very many processes are looked at less often, so that this takes a fiftieth of a CPU at most.
constexpr uint64_t member_scan_cost_ratio = 50;
/// A process with more is taken to have them all in its own cgroup.
constexpr size_t max_scanned_threads = 64;
/// A snapshot can lack the scheduler's events of this long before it.
constexpr uint64_t cut_margin_ns = 25'000'000;
constexpr uint64_t usual_period_ns = 100'000'000;
/// Stands for whatever quotas lie above the top of a container's mount.
constexpr std::string_view above_top;

class QuotaSource final : public Source {
 public:
  QuotaSource(ChannelSettings channel, std::function<std::vector<uint32_t>()> list_followed)
      : channel_(std::move(channel)), list_followed_(std::move(list_followed)) {}

  void start(Output& output, const Target& target) override {
    output_ = &output;
    target_ = target;
    if (!hierarchy_) return;
    const bool is_launched = target.kind == Target::launched;
    for (const uint32_t pid :
         is_launched ? std::vector{static_cast<uint32_t>(target.pid())} : list_target_processes(target))
      pids_.insert(pid);
    scan();
  }

  uint64_t drain() override {
    if (!hierarchy_ || is_paused_) return UINT64_MAX;
    uint64_t next_ns = read_quotas();
    if (monotonic_ns() >= next_scan_ns_) {
      scan();
      next_ns = read_quotas();
    }
    const uint64_t now_ns = drained_ns_ = monotonic_ns();
    // To return 0 would say that events are left to be drained.
    return std::max(std::min(next_ns, next_scan_ns_), now_ns + 1) - now_ns;
  }

  void set_paused(bool is_paused) override {
    if (is_paused) mark_cut();
    is_paused_ = is_paused;
    next_scan_ns_ = monotonic_ns();
  }
  void write_side_files() override { mark_cut(); }
  void finish() override {
    if (hierarchy_ && !is_paused_) mark_hold_up(monotonic_ns());
    mark_cut();
  }
  std::string explain_silence() const override { return {}; }

 private:
  /// A process and one of its threads, or 0 for all of them.
  using Member = std::pair<uint32_t, uint32_t>;
  struct Quota {
    CpuLimit limit;
    QuotaTracker tracker;
    std::set<Member> members;
  };

  std::optional<QuotaTracker::Reading> read(const std::string& folder) const {
    const uint64_t before_ns = monotonic_ns();
    const auto counts =
        folder == above_top ? hierarchy_->read_counts_above_top() : hierarchy_->read_counts(folder);
    return counts ? std::optional(QuotaTracker::Reading{*counts, before_ns, monotonic_ns()}) : std::nullopt;
  }

  /// Returns when they should next be read.
  uint64_t read_quotas() {
    uint64_t next_ns = UINT64_MAX;
    for (auto& [folder, quota] : quotas_) {
      const std::optional<QuotaTracker::Reading> reading = read(folder);
      if (!reading) continue;
      for (const QuotaRelease& release : quota.tracker.see(*reading)) {
        for (const Member& member : quota.members) write(folder, quota.limit, member, release);
      }
      next_ns = std::min(next_ns, quota.tracker.next_reading_ns());
    }
    return next_ns;
  }

  /// By the folder of their cgroup.
  std::map<std::string, std::set<Member>> list_members() {
    const bool is_tree = target_.kind == Target::launched || target_.kind == Target::running;
    if (!is_tree) pids_.clear();
    for (const uint32_t pid : is_tree ? list_followed_() : list_target_processes(target_)) pids_.insert(pid);
    std::map<std::string, std::set<Member>> members;
    std::erase_if(pids_, [&](uint32_t pid) {
      const std::string process = proc_folder_of(pid);
      const std::vector<uint32_t> tids = list_threads(pid);
      std::map<std::string, std::set<Member>> threads;
      if (tids.size() > 1 && tids.size() <= max_scanned_threads) {
        for (const uint32_t tid : tids)
          threads[hierarchy_->folder_of(proc_folder_of(tid))].insert({pid, tid});
        threads.erase("");
      }
      if (threads.size() <= 1)
        members[threads.empty() ? hierarchy_->folder_of(process) : threads.begin()->first].insert({pid, 0});
      if (threads.size() > 1) {
        for (auto& [folder, some] : threads) members[folder].merge(some);
      }
      return tids.empty();
    });
    members.erase("");
    return members;
  }

  /// While the recorder was held up, any process may have entered a cgroup, been throttled and ended.
  void mark_hold_up(uint64_t now_ns) {
    if (scanned_ns_ != 0 && now_ns > next_scan_ns_ + usual_period_ns && hierarchy_->has_throttled_any())
      write(std::string(above_top), {}, {0, 0}, {scanned_ns_, now_ns, now_ns - scanned_ns_, false});
  }

  /// Finds the quotas that apply to the recorded processes now.
  void scan() {
    const uint64_t begin_ns = monotonic_ns(), begin_cpu_ns = thread_cpu_ns();
    mark_hold_up(begin_ns);
    std::map<std::string, std::set<Member>> members;
    for (const auto& [own, inside] : list_members()) {
      members[std::string(above_top)].insert(inside.begin(), inside.end());
      for (std::string folder = own; folder.size() >= hierarchy_->top().size();
           folder.resize(folder.rfind('/')))
        members[folder].insert(inside.begin(), inside.end());
    }
    std::erase_if(quotas_, [&](const auto& quota) { return !members.contains(quota.first); });
    for (auto& [folder, inside] : members) update(folder, std::move(inside));
    scanned_ns_ = begin_ns;
    next_scan_ns_ = monotonic_ns() + std::max(member_scan_period_ns,
                                              (thread_cpu_ns() - begin_cpu_ns) * member_scan_cost_ratio);
  }

  void update(const std::string& folder, std::set<Member> members) {
    const std::optional<CpuLimit> limit = folder == above_top ? CpuLimit() : hierarchy_->read_limit(folder);
    const std::optional<QuotaTracker::Reading> reading = limit ? read(folder) : std::nullopt;
    auto known = quotas_.find(folder);
    if (known != quotas_.end() && (!reading || known->second.limit.period_ns != limit->period_ns)) {
      quotas_.erase(known);
      known = quotas_.end();
    }
    if (!reading) return;
    if (known == quotas_.end())
      known = quotas_.emplace(folder, Quota{*limit, {limit->period_ns, *reading}}).first;
    Quota& quota = known->second;
    // A newcomer may have been throttled and released since the last scan.
    const uint64_t longest_ns = std::min(reading->counts.throttled_ns, reading->after_ns - scanned_ns_);
    for (const Member& member : members) {
      if (scanned_ns_ != 0 && longest_ns != 0 && !quota.members.contains(member))
        write(folder, *limit, member, {scanned_ns_, reading->after_ns, longest_ns, false});
    }
    quota.limit = *limit;
    quota.members = std::move(members);
  }

  /// The totals say nothing of throttling that is not over, so a wait that the trace ends in may be that.
  void mark_cut() {
    if (!hierarchy_ || is_paused_) return;
    // The other sources' last events are older than this, and a pause discards what is newer.
    const uint64_t begin_ns = drained_ns_ - cut_margin_ns;
    read_quotas();
    for (const auto& [folder, quota] : quotas_) {
      if (folder == above_top && quota.tracker.throttled_ns() == 0) continue;
      for (const Member& member : quota.members) {
        if (has_process_ended(member.first)) continue;
        write(folder, quota.limit, member,
              {begin_ns, monotonic_ns(), std::max(quota.limit.period_ns, usual_period_ns), false});
      }
    }
  }

  void write(const std::string& folder, const CpuLimit& limit, const Member& member,
             const QuotaRelease& release) {
    if (sink_ == nullptr) {
      sink_ = &output_->open_sink("quotas", channel_);
      id_ = sink_->declare(quota_layout());
    }
    const std::string name = folder == above_top ? "" : hierarchy_->name_of(folder);
    std::byte* out =
        sink_->add_event({}, release.earliest_ns, id_,
                         quota_fields_size(name) + sizeof(Member) + 2 * sizeof(uint64_t) + sizeof(bool));
    out = store(store(write_quota_fields(out, name, limit), member.first), member.second);
    store(store(store(out, release.longest_ns), release.latest_ns - release.earliest_ns), release.is_certain);
  }

  ChannelSettings channel_;
  std::function<std::vector<uint32_t>()> list_followed_;
  std::optional<CpuHierarchy> hierarchy_ = CpuHierarchy::find();
  Output* output_ = nullptr;
  Target target_;
  ctf_writer::EventSink* sink_ = nullptr;  ///< Opened for the first event.
  ctf_writer::EventId id_{};
  std::set<uint32_t> pids_;
  std::map<std::string, Quota> quotas_;  ///< By folder.
  uint64_t scanned_ns_ = 0, next_scan_ns_ = 0;
  uint64_t drained_ns_ = monotonic_ns();
  bool is_paused_ = false;
};

}  // namespace

std::unique_ptr<Source> open_quota_source(const ChannelSettings& channel,
                                          std::function<std::vector<uint32_t>()> list_followed) {
  return std::make_unique<QuotaSource>(channel, std::move(list_followed));
}

}  // namespace weft::capture
