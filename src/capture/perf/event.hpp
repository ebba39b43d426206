#pragma once

// perf_event_open, and what its refusals mean.

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// On CLOCK_MONOTONIC, as every event that shares a ring or a group must be.
perf_event_attr perf_attributes(uint32_t type, uint64_t config);

/// What an event watches.
struct PerfScope {
  enum Kind : uint8_t {
    launched,  ///< A process from its exec on, with what it starts.
    thread,    ///< With what it starts from now on.
    cgroup,    ///< Whatever runs on the CPU, while it is in the cgroup or below it.
    system,    ///< Whatever runs on the CPU.
  };

  Kind kind;
  int id = -1;                        ///< A thread's, or a descriptor of the cgroup's folder.
  bool inherits_in_processes = true;  ///< If not, only new threads inherit the event.

  bool is_per_cpu() const { return kind == cgroup || kind == system; }
  /// Completes "cannot record ".
  std::string name() const;
};

/// Names all the events that were opened for one scope.
using EventSetId = uint64_t;

/// For a group's leader, or an event that stands alone. It starts at a launched program's exec, and otherwise
/// when it is enabled.
void prepare_leader(perf_event_attr& attributes, const PerfScope& scope);

/// On failure errno says why.
Descriptor open_perf_event(const perf_event_attr& attributes, const PerfScope& scope, uint32_t cpu,
                           int leader = -1);
/// `tid` is -1 for whatever runs on the CPU. On failure errno says why.
Descriptor open_perf_event(const perf_event_attr& attributes, pid_t tid, int cpu, int leader = -1);

/// Whether the kernel lets us have such an event on ourselves. If not, errno says why.
bool can_open_perf_event(perf_event_attr attributes);

/// `what` completes "cannot record ".
Error perf_error(int code, const std::string& what);
/// The same for an event that watches `scope`, which can itself be the cause.
Error perf_error(int code, const std::string& what, const PerfScope& scope);

}  // namespace weft::capture
