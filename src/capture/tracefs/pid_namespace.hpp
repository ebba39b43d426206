#pragma once

// tracefs uses the host's thread ids, which a recorder in a pid namespace can neither see nor look up.

#include <sys/types.h>

#include <map>

#include "capture/perf/perf_ring.hpp"
#include "capture/tracefs/available_events.hpp"
#include "capture/tracefs/cpu_buffer.hpp"

namespace weft::capture {

bool is_in_host_pid_namespace();

/// The fields that hold the host's id of a thread.
std::vector<ftrace::Field> thread_id_fields(const ftrace::EventFormat& format);

struct HostIds {
  uint32_t caller;
  uint32_t target;
};

/// Learns the host's ids of the calling thread and of the process `pid`, by tracing a SIGURG (which is
/// ignored by default) from one to the other. `instance` must be on, and have no events or pid filter yet.
HostIds find_host_ids(const AvailableEvents& available, const Instance& instance,
                      std::vector<CpuBuffer>& buffers, pid_t pid);

/// perf's records of new threads, which have our namespace's ids. Each comes just before the task_newtask
/// event of the same parent, which has the host's.
class ForkLog {
 public:
  struct Child {
    uint32_t pid;
    uint32_t tid;
  };

  /// Follows `pid` and its descendants. Throws Error.
  explicit ForkLog(pid_t pid);

  void read();
  /// The last child that the parent started before `time_ns`.
  std::optional<Child> take_child(uint32_t parent_tid, uint64_t time_ns);
  void forget_before(uint64_t time_ns);

 private:
  std::vector<PerfRing> rings_;
  std::vector<Descriptor> events_;
  std::map<std::pair<uint32_t, uint64_t>, Child> children_by_parent_and_time_;
};

}  // namespace weft::capture
