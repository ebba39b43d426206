#include "capture/perf/event_sets.hpp"

#include <poll.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/clock.hpp"

namespace weft::capture {
namespace {

/// At a switch between two threads with the same inherited events, the kernel saves time by swapping their
/// events. But a uprobe's event keeps naming its first thread. When the other one exits and frees it, the
/// first thread's process loses the probe.
///
/// This event prevents the swaps. From Linux 6.12, one that is inherited and reads counters in its samples
/// does so in all descendants. Before that, one that is not inherited does so in the thread's own children.
Descriptor open_swap_blocker(const PerfScope& scope) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.disabled = attributes.exclude_kernel = attributes.inherit = 1;
  attributes.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
  if (Descriptor event = open_perf_event(attributes, scope.id, -1)) return event;
  attributes.inherit = 0;
  return open_perf_event(attributes, scope.id, -1);
}

}  // namespace

EventSets::EventSets(std::deque<PerfChannel>& channels, Processes& processes)
    : channels_(channels), processes_(processes) {
  pin_tracepoints();
}

/// The kernel registers a tracepoint for its first event and unregisters it after its last, and waits for RCU
/// with a lock held. A thread that inherits any tracepoint's event needs that lock, so the program's
/// pthread_create and fork would stall. One more event on each tracepoint, opened before the program's and
/// closed after them, moves the waits to a time when the program has none.
void EventSets::pin_tracepoints() {
  std::set<uint64_t> tracepoints;
  for (PerfChannel& channel : channels_) {
    for (const PerfKind& kind : channel.kinds()) {
      if (kind.source == PerfKind::tracepoint) tracepoints.insert(kind.attributes.config);
      if (kind.event.probes && kind.event.probes->is_in_user_code) uprobe_id_ = kind.attributes.config;
    }
  }
  if (tracepoints.empty()) return;
  // They belong to a thread that ends at once, so that no uprobe is put into the recorder's own code.
  std::async(std::launch::async, [&] {
    for (const uint64_t id : tracepoints) {
      perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, id);
      attributes.disabled = attributes.enable_on_exec = 1;
      // If it is refused, so is the program's event, which reports why.
      pins_.push_back(open_perf_event(attributes, 0, -1));
    }
  }).get();
}

size_t EventSets::descriptors_per_set() const {
  size_t per_cpu = 1;
  for (PerfChannel& channel : channels_)
    per_cpu += channel.kinds().size() + channel.counters().attributes().size();
  return per_cpu * processes_.rings().size() + (uprobe_id_ ? 1 : 0);
}

std::optional<EventSetId> EventSets::open(const PerfScope& scope) {
  const EventSetId set = next_id_++;
  // If it is refused, so are the other events, which report why.
  Descriptor swap_blocker = uprobe_id_ && !scope.is_per_cpu() ? open_swap_blocker(scope) : Descriptor();
  try {
    // Births are reported last, so a fork that starts once they are inherits everything.
    if (std::ranges::all_of(channels_, [&](PerfChannel& channel) { return channel.open(scope, set); }) &&
        processes_.follow(scope, tracking_events_[set])) {
      tracking_events_[set].push_back(std::move(swap_blocker));
      return set;
    }
  } catch (const Error&) {
    close(set);
    throw;
  }
  close(set);
  return std::nullopt;
}

void EventSets::enable(EventSetId set) {
  if (is_paused_) return;
  for (PerfChannel& channel : channels_) channel.enable(set);
  enabled_ns_ = monotonic_ns();
}

void EventSets::set_paused(bool is_paused) {
  is_paused_ = is_paused;
  for (PerfChannel& channel : channels_) channel.set_enabled(!is_paused);
  enabled_ns_ = monotonic_ns();
}

void EventSets::enable_for_new_children() {
  const uint64_t now_ns = monotonic_ns();
  if (is_paused_ || enabled_ns_ == 0 || now_ns < next_enabling_ns_ || now_ns > enabled_ns_ + longest_fork_ns)
    return;
  if (std::exchange(seen_birth_count_, processes_.birth_count()) == processes_.birth_count()) return;
  for (PerfChannel& channel : channels_) channel.set_enabled(true);
  // With thousands of threads this is slow, and must leave most of the time for draining.
  next_enabling_ns_ = now_ns + 4 * (monotonic_ns() - now_ns);
}

std::vector<EventSetId> EventSets::find_ended() const {
  std::vector<EventSetId> ended;
  for (const auto& [set, events] : tracking_events_) {
    pollfd watched = {events.empty() ? -1 : events.front().get(), 0, 0};
    if (::poll(&watched, 1, 0) > 0 && (watched.revents & POLLHUP) != 0) ended.push_back(set);
  }
  return ended;
}

void EventSets::close(EventSetId set) {
  for (PerfChannel& channel : channels_) channel.close(set);
  tracking_events_.erase(set);
}

/// To take a uprobe out of a process, the kernel locks the probe and waits for an RCU grace period, and a
/// thread that hits the probe meanwhile waits too. The grace period is skipped if any uprobe was inserted or
/// removed a moment ago. So this inserts and removes one for the recorder itself, at a time when the
/// program's hits need no lock.
void EventSets::prepare_uprobe_removal() const {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, *uprobe_id_);
  attributes.disabled = 1;
  const Descriptor closed_at_once = open_perf_event(attributes, 0, -1);
}

void EventSets::close_all() {
  constexpr uint64_t shortest_grace_period_ns = 2'000'000;
  for (uint64_t prepared_until_ns = 0; !tracking_events_.empty(); close(tracking_events_.begin()->first)) {
    if (!uprobe_id_ || monotonic_ns() < prepared_until_ns) continue;
    prepare_uprobe_removal();
    prepared_until_ns = monotonic_ns() + shortest_grace_period_ns;
  }
}

}  // namespace weft::capture
