#pragma once

// CPUs may be numbered with gaps, be offline, and come and go. The kernel also numbers all that could ever be
// plugged in, of which a virtual machine may have hundreds.

#include <map>
#include <vector>

#include "capture/perf/event.hpp"

namespace weft::capture {

/// Those that the machine has, online or not, in order.
std::vector<uint32_t> present_cpus();

/// A thread's events can wait for a CPU to come online; a cgroup's and the whole system's cannot.
bool can_follow_on(const PerfScope& scope, uint32_t cpu);

/// Notices CPUs that run with no events of ours: they are new, or lost them by going offline.
class CpuWatch {
 public:
  explicit CpuWatch(bool is_per_cpu);

  void warn_of_missed(Output& output) const;

 private:
  /// Where the events are per CPU, each CPU has a clock that stops when its other events do.
  std::map<uint32_t, Descriptor> followed_;
  bool is_per_cpu_;
};

}  // namespace weft::capture
