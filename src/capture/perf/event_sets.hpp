#pragma once

#include <deque>
#include <map>

#include "capture/perf/perf_channel.hpp"
#include "capture/perf/processes.hpp"

namespace weft::capture {

/// The longest that a fork is taken to last. Copying the page tables of 100 GB takes about this long.
constexpr uint64_t longest_fork_ns = 1'000'000'000;

/// Opens, enables and closes the perf events of all channels together. A set is all the events of one scope:
/// one for each kind and CPU. Failures throw Error.
class EventSets {
 public:
  /// The channels must have all their kinds.
  EventSets(std::deque<PerfChannel>& channels, Processes& processes);
  EventSets(const EventSets&) = delete;
  ~EventSets() { close_all(); }

  size_t descriptors_per_set() const;

  /// Empty if the thread has gone. The set reports births and mappings at once, and the rest from enable().
  std::optional<EventSetId> open(const PerfScope& scope);
  /// During a pause, the set stays off until that ends.
  void enable(EventSetId set);
  void set_paused(bool is_paused);
  /// A child that is being forked while its parent's events are enabled can get copies that stay disabled. So
  /// this enables all events again if there have been births soon after that. Call it after each drain.
  void enable_for_new_children();

  /// The sets whose thread has ended, along with all that inherited from it.
  std::vector<EventSetId> find_ended() const;
  /// Its records must have been drained.
  void close(EventSetId set);
  void close_all();

 private:
  void pin_tracepoints();
  void prepare_uprobe_removal() const;

  std::deque<PerfChannel>& channels_;
  Processes& processes_;
  /// Those of `processes_`, and then the one from open_swap_blocker().
  std::map<EventSetId, std::vector<Descriptor>> tracking_events_;
  std::vector<Descriptor> pins_;
  std::optional<uint64_t> uprobe_id_;  ///< The tracepoint id of any one of the uprobes.
  EventSetId next_id_ = 0;
  uint64_t enabled_ns_ = 0;  ///< When enable() or a resume last ran.
  uint64_t seen_birth_count_ = 0;
  uint64_t next_enabling_ns_ = 0;
  bool is_paused_ = false;
};

}  // namespace weft::capture
