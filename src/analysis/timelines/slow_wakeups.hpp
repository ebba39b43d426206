#pragma once

// The longest waits for a CPU after a wake-up, and who had the CPU meanwhile.

#include "analysis/explain/explanation.hpp"
#include "analysis/schedule/schedule.hpp"

namespace weft::analysis {

struct SlowWakeup {
  /// From this time on, the thread was in that CPU's run queue.
  struct Queueing {
    int64_t since_ns;
    int32_t cpu;
  };

  /// Whether it ran on a different CPU than the last run queue that the trace shows it in.
  bool moved_unseen() const { return !queues.empty() && queues.back().cpu != latency.cpu; }

  ThreadInfo thread;
  ThreadTimes::Latency latency;
  std::vector<Queueing> queues;  ///< Empty if the trace says only which CPU it got.
  /// One for each CPU and holder of it, longest first. They are all runnable, and add up to the latency.
  std::vector<Part> parts;
  int64_t waker_tid = 0;  ///< 0 for none.
};

/// The first `top` that `weft explain` lists, in its order. They have only a thread and a latency so far.
std::vector<SlowWakeup> slowest_wakeups(const Explanation& explanation, size_t top);

/// Completes those wake-ups, in a pass over the trace.
class WakeupFiller {
 public:
  explicit WakeupFiller(std::vector<SlowWakeup>& wakeups) : wakeups_(wakeups) {}

  /// Takes every event, before the schedule does.
  void see(const Event& event);
  /// If the interval is that of one of the wake-ups, completes that and returns it.
  const SlowWakeup* add(const Interval& interval, const Schedule& schedule);

 private:
  std::vector<SlowWakeup>& wakeups_;
};

}  // namespace weft::analysis
