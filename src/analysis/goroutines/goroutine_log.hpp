#pragma once

// What goroutines did during some stretches of time. The recorder sees a change only when it looks, so their
// intervals have gaps, and may begin and end up to one period of the samples late.

#include <set>

#include "analysis/explain/division.hpp"
#include "analysis/goroutines/goroutine_id.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {

struct GoroutineWake {
  int64_t time_ns;
  uint64_t waker;  ///< 0 for a timer.
  int64_t tid;
  StackId stack;
};

struct GoroutineInterval {
  TimeWindow window;
  ThreadState state;
  /// The thread that it ran on. If it was runnable, the one that it had left or else went on to. 0 if not
  /// known.
  int64_t tid = 0;
  StackId stack = no_stack;  ///< Of a wait.
  std::optional<GoroutineWake> wake;
  bool is_stopped = false;  ///< It is blocked only by a stop of the world for a collection.
};

/// A moment at which a goroutine is known to run.
struct GoroutineMoment {
  int64_t time_ns;
  int64_t tid;                         ///< 0 if it is only a time.
  int64_t has_left_by_ns = INT64_MAX;  ///< When that thread is next known to run another goroutine.
};

/// For an event that says that a goroutine has run, waited or been runnable.
TimeWindow window_of_goroutine_state(const Event& event);

class GoroutineLog {
 public:
  /// It keeps the intervals that overlap these windows.
  GoroutineLog(std::vector<TimeWindow> windows, StackTable& stacks);

  /// The names of the events that see() needs; none if the traces have no goroutines.
  static std::set<std::string> event_names(const Reader& reader);
  void see(const Event& event);
  void finish();

  StackTable& stacks() const { return stacks_; }
  bool has_process(int64_t pid) const { return pids_.contains(pid); }
  /// The intervals between two moments, in order and cut to fit. The moments also correct them.
  std::vector<GoroutineInterval> between(GoroutineId goroutine, GoroutineMoment from,
                                         GoroutineMoment to) const;
  std::vector<GoroutineInterval> within(GoroutineId goroutine, TimeWindow window) const {
    return between(goroutine, {window.begin_ns, 0}, {window.end_ns, 0});
  }

 private:
  bool is_wanted(TimeWindow window) const;

  std::vector<TimeWindow> windows_;  ///< In order, and apart.
  StackTable& stacks_;
  int64_t sample_period_ns_ = 0;  ///< The first. With a Go program, the rate never changes.
  std::set<int64_t> pids_;
  std::map<GoroutineId, std::vector<GoroutineInterval>> intervals_;
  std::vector<std::pair<GoroutineId, GoroutineWake>> wakes_;
};

}  // namespace weft::analysis
