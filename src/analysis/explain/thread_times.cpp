#include "analysis/explain/thread_times.hpp"

#include <algorithm>
#include <utility>

namespace weft::analysis {
namespace {

constexpr size_t max_threads = 20'000;
constexpr size_t kept_latencies = 3;

bool has_run_longer(const ThreadTimes& left, const ThreadTimes& right) {
  constexpr auto running = static_cast<size_t>(State::running);
  return std::pair(left.ns[running], right.thread.tid) > std::pair(right.ns[running], left.thread.tid);
}

/// Between two of its events, a thread that is only partly seen may have run any number of times.
ThreadTimes running_time_only(ThreadTimes times) {
  for (const State state : {State::runnable, State::blocked})
    times.ns[static_cast<size_t>(State::unknown)] += std::exchange(times.ns[static_cast<size_t>(state)], 0);
  return {times.thread, times.ns, times.switches};
}

}  // namespace

void ThreadTimeCounter::add(const Interval& interval) {
  if (interval.is_unborn && interval.state == State::blocked) return;
  if (times_by_tid_.size() > max_threads) drop_least_active();
  auto& [thread, times] = times_by_tid_[interval.thread->tid];
  const int64_t ns = interval.end_ns - interval.begin_ns;
  times.ns[static_cast<size_t>(interval.state)] += ns;
  if ((interval.state == State::running || times.switches == 0) && thread != *interval.thread)
    thread = *interval.thread;
  if (interval.state == State::running) ++times.switches;
  if (interval.state != State::runnable || interval.is_preempted || interval.cpu < 0) return;
  ++times.wakeups;
  times.total_latency_ns += ns;
  std::vector<ThreadTimes::Latency>& worst = times.worst_latencies;
  if (worst.size() == kept_latencies && ns <= worst.back().ns) return;
  if (worst.size() == kept_latencies) worst.pop_back();
  worst.insert(std::ranges::upper_bound(worst, ns, std::greater(), &ThreadTimes::Latency::ns),
               {ns, interval.begin_ns, interval.cpu});
}

std::vector<ThreadTimes> ThreadTimeCounter::threads(const Schedule& schedule) const {
  std::vector<ThreadTimes> threads;
  for (const auto& [tid, entry] : times_by_tid_) {
    if (schedule.is_bystander(entry.thread)) continue;
    ThreadTimes times = entry.times;
    times.thread = entry.thread;
    const Thread* const latest = schedule.thread(tid);
    threads.push_back(schedule.is_partly_seen(latest != nullptr ? *latest : entry.thread)
                          ? running_time_only(times)
                          : times);
  }
  std::ranges::sort(threads, has_run_longer);
  return threads;
}

void ThreadTimeCounter::drop_least_active() {
  std::vector<ThreadTimes> all;
  for (const auto& [tid, entry] : times_by_tid_) all.push_back({{.tid = tid}, entry.times.ns});
  std::ranges::sort(all, has_run_longer);
  for (size_t index = max_threads / 2; index < all.size(); ++index)
    times_by_tid_.erase(all[index].thread.tid);
}

}  // namespace weft::analysis
