#pragma once

#include <deque>
#include <map>

#include "capture/perf/counters.hpp"
#include "capture/perf/perf_kind.hpp"
#include "capture/perf/perf_ring.hpp"
#include "capture/plan.hpp"

namespace weft::capture {

/// A channel's perf events and rings: everything on the kernel's side. Failures throw Error.
class PerfChannel {
 public:
  explicit PerfChannel(const PerfPlan& plan);

  /// Call these before the first open().
  void add(PerfEvent event) { add(std::move(event), requested_stacks()); }
  void add(PerfEvent event, StackRequest stacks);
  /// Opens every event for a scope, disabled. False if the thread has gone.
  bool open(const PerfScope& scope, EventSetId set);
  void enable(EventSetId set);
  void close(EventSetId set);
  /// Applies to all sets.
  void set_enabled(bool is_enabled);

  const PerfPlan& plan() const { return plan_; }
  std::deque<PerfKind>& kinds() { return kinds_; }
  std::vector<PerfRing>& rings() { return rings_; }
  Counters& counters() { return counters_; }
  /// Null for an id that is not ours.
  PerfKind* kind_of(uint64_t id) const;
  /// Whether this user may sample only outside the kernel.
  bool misses_kernel_samples() const { return misses_kernel_samples_; }
  /// How many records a CPU's ring has dropped. Always 0 before Linux 6.0.
  uint64_t count_lost(uint32_t cpu) const;
  /// Makes the rings report their last losses, where count_lost() would miss them. Drain them first.
  void flush_lost_records() const;

 private:
  struct Leader {
    uint32_t cpu;
    int descriptor;
  };

  struct Set {
    std::vector<Descriptor> events;
    std::vector<Leader> leaders;
    std::vector<uint64_t> ids;  ///< Its keys in `kinds_by_id_`.
  };

  perf_event_attr sampling_attributes(uint32_t type, uint64_t config) const;
  StackRequest requested_stacks() const;
  void add_kind(PerfKind kind, StackRequest stacks);
  void add_clock();
  void add_page_faults();
  void add_own_switches();
  uint64_t read_lost(const Leader& leader) const;
  bool open_on(const PerfScope& scope, const PerfRing& ring, Set& set);
  /// -1 if the thread has gone.
  int open_event(perf_event_attr attributes, const PerfScope& scope, uint32_t cpu, Set& set, int leader,
                 const std::string& name);

  PerfPlan plan_;
  Counters counters_;
  uint64_t read_format_;
  bool misses_kernel_samples_ = false;
  std::deque<PerfKind> kinds_;
  std::vector<PerfRing> rings_;
  std::map<EventSetId, Set> sets_;
  std::map<uint32_t, uint64_t> closed_sets_lost_by_cpu_;
  std::unordered_map<uint64_t, PerfKind*> kinds_by_id_;
};

}  // namespace weft::capture
