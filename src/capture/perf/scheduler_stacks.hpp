#pragma once

#include "capture/perf/perf_channel.hpp"

namespace weft::capture {

/// stack:switch and stack:waking, which are sched_switch and sched_waking under other names, so that they are
/// not taken for more of the switches and wake-ups that tracefs reports.
///
/// A stack costs by the frame, the byte and the register, so while switches come thick and fast they get
/// short ones.
class SchedulerStacks {
 public:
  /// Adds the events to the channel.
  SchedulerStacks(PerfChannel& channel, const AvailableEvents& available);

  /// To be called after each drain.
  void follow_rate(uint64_t now_ns);

 private:
  PerfChannel& channel_;
  bool is_busy_ = false;
  uint64_t counted_since_ns_ = 0;
  uint64_t earlier_count_ = 0;
};

}  // namespace weft::capture
