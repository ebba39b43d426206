#include "capture/attach/attacher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/proc.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

// A process that was started just now has yet to run its constructors, so the first polls come quickly.
constexpr uint64_t first_period_ns = 2'000'000;
constexpr uint64_t longest_period_ns = 500'000'000;
constexpr uint64_t youth_ns = 1'000'000'000;
/// At each poll, for the processes that are neither young nor named.
constexpr uint64_t old_members_budget_ns = 2'000'000;

/// A filter belongs to a thread, and any thread may be the one to make the ring.
bool has_filtered_thread(uint32_t pid) {
  return std::ranges::any_of(list_threads(pid),
                             [](uint32_t tid) { return TaskStatus(tid).has_own_seccomp_filter(); });
}

/// For a process that has no filter, and so does not share the recorder's.
wire::RecorderConfig without_inherited_filters(wire::RecorderConfig config) {
  if (config.safe_filters == wire::SafeFilters::inherited) config.safe_filters = wire::SafeFilters::none;
  return config;
}

}  // namespace

Attacher::Attacher(const Target& target, const wire::RecorderConfig& config, Listener& listener,
                   Output& output)
    : target_(target),
      config_(config),
      listener_(listener),
      output_(output),
      scanner_(target),
      period_ns_(target.kind == Target::system ? longest_period_ns : first_period_ns) {
  if (target.kind == Target::system) system_config_.emplace(as_text(without_inherited_filters(config)));
  if (target.kind == Target::cgroup) cgroup_watcher_.emplace(target);
  try {
    for (const pid_t pid : target.pids) attach_to(static_cast<uint32_t>(pid));
    // A child that is forked before its parent is attached to shows in the next listing.
    for (int listing = 0; listing < max_listings; ++listing) {
      has_attached_any_ = false;
      for (const uint32_t pid : update_members(monotonic_ns())) attach_or_warn(pid);
      if (!has_attached_any_) break;
    }
  } catch (...) {
    detach();
    throw;
  }
  is_starting_ = false;
}

bool Attacher::is_named(uint32_t pid) const {
  return std::ranges::count(target_.pids, static_cast<pid_t>(pid)) != 0;
}

std::vector<uint32_t> Attacher::update_members(uint64_t now_ns) {
  TargetScanner::Changes changes = scanner_.scan();
  for (const uint32_t pid : changes.added) members_[pid].young_until_ns = now_ns + youth_ns;
  for (const uint32_t pid : changes.removed) {
    members_.erase(pid);
    if (target_.kind == Target::cgroup) detach_from(pid);
  }
  return std::move(changes.added);
}

void Attacher::attach_to(uint32_t pid) {
  Member& member = members_[pid];
  const bool is_first_visit = !std::exchange(member.was_visited, true);
  std::optional<size_t> code_hash;
  if (!member.has_runtime) {
    code_hash = hash_mapped_code(static_cast<pid_t>(pid));
    if (code_hash == member.plain_code_hash) return;
  }
  ProcessSlots slots(static_cast<pid_t>(pid), files_);
  member.has_runtime = slots.has_runtime();
  if (!member.has_runtime) {
    member.plain_code_hash = code_hash;
    return;
  }
  has_found_tracepoints_ = true;
  if (config_.safe_filters != wire::SafeFilters::all && !member.is_attached && !slots.has_slot_for(config_) &&
      has_filtered_thread(pid)) {
    throw Error(
        EPERM, fmt::format("will not turn on the tracepoints of process {}", pid),
        "it has a seccomp filter, which could kill it for the system calls that recording needs",
        "add --trust-seccomp if the filter allows those in docs/tracepoints.md, as Docker's default does");
  }
  // Where that is refused, a shared /tmp may still serve; if not, the next visit will warn.
  listener_.listen_in_namespace_of(static_cast<pid_t>(pid));
  const bool has_filter = TaskStatus(pid).number("Seccomp") != 0;
  warn(slots.take(has_filter ? config_ : without_inherited_filters(config_),
                  is_first_visit && target_.kind != Target::system));
  if (!slots.has_taken_any()) return;
  has_attached_any_ = true;
  const bool was_attached = std::exchange(member.is_attached, true);
  if (is_starting_ || target_.kind == Target::system || (is_named(pid) && !was_attached)) return;
  warn({fmt::format("process {} has {}, of up to half a second, are missing", pid,
                    target_.kind == Target::cgroup && !was_attached
                        ? "entered the cgroup or started another program, and its first events"
                        : "started another program, whose first events")});
}

void Attacher::attach_or_warn(uint32_t pid) {
  try {
    attach_to(pid);
  } catch (const Error& error) {
    if (error.code() != ESRCH) warn({error.what()});
  }
}

void Attacher::warn(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) output_.warn(text);
  has_warned_ = has_warned_ || !texts.empty();
}

uint64_t Attacher::poll(uint64_t now_ns) {
  if (cgroup_watcher_ && cgroup_watcher_->take_notifications()) {
    period_ns_ = first_period_ns;
    next_poll_ns_ = 0;
  }
  if (now_ns < next_poll_ns_) return next_poll_ns_ - now_ns;
  update_members(now_ns);
  for (const auto& [pid, member] : members_) {
    if (now_ns < member.young_until_ns || !member.was_visited || is_named(pid)) attach_or_warn(pid);
  }
  if (target_.kind != Target::system) visit_old_members(now_ns);
  // With hundreds of young processes, polling would otherwise leave no time to drain.
  const uint64_t end_ns = monotonic_ns();
  const uint64_t wait_ns = std::max(period_ns_, std::min(4 * (end_ns - now_ns), longest_period_ns));
  next_poll_ns_ = end_ns + wait_ns;
  period_ns_ = std::min(2 * period_ns_, longest_period_ns);
  return wait_ns;
}

/// Reading every process's maps at every poll would take too long, so they take turns.
void Attacher::visit_old_members(uint64_t now_ns) {
  const uint64_t deadline_ns = thread_cpu_ns() + old_members_budget_ns;
  auto next = members_.upper_bound(last_old_pid_);
  for (size_t count = 0; count < members_.size() && thread_cpu_ns() < deadline_ns; ++count, ++next) {
    if (next == members_.end()) next = members_.begin();
    last_old_pid_ = next->first;
    if (now_ns >= next->second.young_until_ns && !is_named(next->first)) attach_or_warn(next->first);
  }
}

bool Attacher::admit(pid_t pid) {
  const auto id = static_cast<uint32_t>(pid);
  bool is_member = target_.includes_children || is_named(id);
  if (target_.kind == Target::cgroup && !members_.contains(id)) {
    update_members(monotonic_ns());
    // One that has ended inherited its tracepoints from a member, and can no longer be looked up.
    is_member = members_.contains(id) || has_process_ended(id);
  }
  if (!is_member) detach_from(id);
  return is_member;
}

void Attacher::detach_from(uint32_t pid) {
  try {
    warn(ProcessSlots(static_cast<pid_t>(pid), files_).leave(config_));
  } catch (const Error&) {
    // A process that has shut us out turns its tracepoints off itself, at its next event.
    return;
  }
}

/// A child that no scan has seen turns its tracepoints off itself, too.
void Attacher::detach() {
  if (!std::exchange(is_attached_, false)) return;
  system_config_.reset();
  update_members(monotonic_ns());
  for (const auto& [pid, member] : members_) detach_from(pid);
}

}  // namespace weft::capture
