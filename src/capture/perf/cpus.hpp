#pragma once

// CPUs may be numbered with gaps, be offline, and come and go. The kernel also numbers all that could ever be
// plugged in, of which a virtual machine may have hundreds.

#include <map>
#include <vector>

#include "capture/perf/event.hpp"

namespace weft::capture {

/// Those that the machine has, online or not, in order.
std::vector<uint32_t> present_cpus();

/// A thread's events can wait for a CPU to come online; those of the whole system cannot.
bool can_follow_on(const Target& target, uint32_t cpu);

/// Notices CPUs that run with no events of ours: they are new, or lost them by going offline.
class CpuWatch {
 public:
  explicit CpuWatch(const Target& target);

  void warn_of_missed(Output& output) const;

 private:
  /// For the whole system, each has a clock that stops when its other events do.
  std::map<uint32_t, Descriptor> followed_;
  Target target_;
};

}  // namespace weft::capture
