#pragma once

// How perf's events are put on a target that weft did not launch. There are two ways:
//
// - For each thread and CPU, inherited by whatever the thread starts. This works for any target and any user,
//   but the descriptors grow with the threads.
// - For each CPU, restricted to a cgroup. The descriptors are few, and the kernel itself sees who enters and
//   leaves. It needs the perf_event controller and CAP_PERFMON.

#include <memory>

#include "capture/perf/event_sets.hpp"
#include "capture/perf/merge.hpp"

namespace weft::capture {

/// Keeps the events on the target's threads, and filters out the records of any others that they catch.
class Follower : public RecordFilter {
 public:
  struct Tools {
    const Target& target;
    EventSets& sets;
    Processes& processes;
    Output& output;
    /// Passes on all the records so far, which brings the follower up to date.
    std::function<void()> drain;
    /// For a process that has run before its events were opened.
    std::function<void(uint32_t pid)> on_attach;
  };

  /// Opens and enables the events. Throws Error.
  virtual void attach() = 0;
  /// To be called after each drain that has caught up.
  virtual void update() = 0;

  /// Readable when update() has work; may be negative.
  virtual int descriptor() const { return -1; }
  /// As Source::followed_processes.
  virtual std::vector<uint32_t> processes() const = 0;
};

std::unique_ptr<Follower> make_thread_follower(Follower::Tools tools);
/// `cgroup` holds the whole target, and perhaps more.
std::unique_ptr<Follower> make_cgroup_follower(Follower::Tools tools, std::shared_ptr<const Cgroup> cgroup);

/// What the events are for, as far as that decides between the two ways.
struct FollowerNeeds {
  size_t descriptors_per_set;
  bool has_probes;
  bool has_counters;
};

/// The cgroup to open the events for, or null if they are to be for each thread. Throws Error if neither can
/// work.
std::shared_ptr<const Cgroup> choose_perf_cgroup(const Target& target, const FollowerNeeds& needs);

}  // namespace weft::capture
