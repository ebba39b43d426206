#include "analysis/timelines/slow_wakeups.hpp"

#include <algorithm>

#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_queues = 64;

void add_turn(SlowWakeup& wakeup, int32_t cpu, const CpuTurns::Turn& turn, const CpuQuota* quota,
              const Schedule& schedule) {
  Part next = {.state = State::runnable, .cause = Cause::runnable, .cpu = cpu};
  if (quota != nullptr) next = {.state = State::runnable, .cause = Cause::throttled, .quota = *quota};
  next.is_cpu_idle = turn.holder == CpuTurns::idle;
  if (!next.is_cpu_idle && turn.holder != CpuTurns::nobody_known && turn.holder != wakeup.thread.tid) {
    const Thread* const holder = schedule.thread(turn.holder);
    next.other = holder != nullptr ? *holder : Thread{.tid = turn.holder};
    next.is_cpu_shared = turn.is_shared;
  }
  const auto identity = [](const Part& part) {
    return std::tuple(part.cpu, part.other ? part.other->tid : 0, part.is_cpu_idle, part.is_cpu_shared,
                      part.quota);
  };
  auto part = std::ranges::find(wakeup.parts, identity(next), identity);
  if (part == wakeup.parts.end()) part = wakeup.parts.insert(part, std::move(next));
  part->ns += turn.end_ns - turn.begin_ns;
  ++part->count;
}

void divide_wait(SlowWakeup& wakeup, const Schedule& schedule) {
  const ThreadTimes::Latency& latency = wakeup.latency;
  std::vector<SlowWakeup::Queueing> queues = wakeup.queues;
  if (queues.empty()) queues.push_back({latency.woken_ns, latency.cpu});
  const std::vector<Throttles::Piece> pieces =
      schedule.throttled_pieces(wakeup.thread.tid, latency.woken_ns, latency.woken_ns + latency.ns);
  for (int64_t until_ns = latency.woken_ns + latency.ns; !queues.empty(); queues.pop_back()) {
    const SlowWakeup::Queueing& queue = queues.back();
    schedule.turns_around(pieces, queue.cpu, queue.since_ns, until_ns,
                          [&](const CpuTurns::Turn& turn, const Throttles::Piece* piece) {
                            add_turn(wakeup, queue.cpu, turn, piece != nullptr ? piece->quota : nullptr,
                                     schedule);
                          });
    until_ns = queue.since_ns;
  }
  std::ranges::sort(wakeup.parts, std::greater(), &Part::ns);
}

}  // namespace

std::vector<SlowWakeup> slowest_wakeups(const Explanation& explanation, size_t top) {
  std::vector<SlowWakeup> wakeups;
  for (const ThreadTimes& times : explanation.threads) {
    for (const ThreadTimes::Latency& latency : times.worst_latencies)
      wakeups.push_back({times.thread, latency});
  }
  std::ranges::sort(wakeups, {}, [](const SlowWakeup& wakeup) {
    return std::pair(-wakeup.latency.ns, wakeup.latency.woken_ns);
  });
  wakeups.resize(std::min(wakeups.size(), top));
  return wakeups;
}

void WakeupFiller::see(const Event& event) {
  const model::Meaning& meaning = model::meaning_of(event.type());
  const bool is_migration = meaning.role == model::Role::migration && meaning.from_cpu != nullptr;
  // Not Role::waking, whose CPU is where the thread last ran.
  const bool is_queueing = meaning.role == model::Role::wakeup || meaning.role == model::Role::birth;
  if ((!is_migration && !is_queueing) || meaning.cpu == nullptr) return;
  const auto number = [&](const Field* field) { return static_cast<int32_t>(event.value(*field).bits()); };
  const int32_t tid = number(meaning.tid);
  for (SlowWakeup& wakeup : wakeups_) {
    const int64_t woken_ns = wakeup.latency.woken_ns;
    if (wakeup.thread.tid != tid || event.time_ns() < woken_ns ||
        event.time_ns() > woken_ns + wakeup.latency.ns)
      continue;
    if (is_queueing) {
      // A migration before this event only chose the queue.
      wakeup.queues = {{woken_ns, number(meaning.cpu)}};
    } else if (wakeup.queues.size() < max_queues) {
      if (wakeup.queues.empty()) wakeup.queues.push_back({woken_ns, number(meaning.from_cpu)});
      wakeup.queues.push_back({event.time_ns(), number(meaning.cpu)});
    }
  }
}

const SlowWakeup* WakeupFiller::add(const Interval& interval, const Schedule& schedule) {
  if (interval.state != State::runnable || wakeups_.empty() ||
      interval.end_ns - interval.begin_ns < wakeups_.back().latency.ns)
    return nullptr;
  const auto found = std::ranges::find_if(wakeups_, [&](const SlowWakeup& wakeup) {
    return wakeup.latency.woken_ns == interval.begin_ns && wakeup.thread.tid == interval.thread->tid;
  });
  if (found == wakeups_.end()) return nullptr;
  // Do this now, since the schedule remembers only the latest turns on each CPU.
  divide_wait(*found, schedule);
  if (interval.wake.by == Wake::thread) found->waker_tid = interval.wake.tid;
  return &*found;
}

}  // namespace weft::analysis
