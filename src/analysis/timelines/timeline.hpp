#pragma once

// What the threads did around one stretch of time, in bounded memory however much that was.

#include <array>
#include <functional>

#include <weft/cause.hpp>

#include "analysis/schedule/schedule.hpp"
#include "analysis/timelines/bounded_lists.hpp"

namespace weft::analysis {

/// One thread's part of a timeline. Its items may reach beyond the timeline's ends.
struct Lane {
  static constexpr size_t slice_count = 240;

  /// An Interval that can be kept.
  struct Stretch {
    int64_t begin_ns, end_ns;
    State state;
    bool is_preempted, is_unborn;
    int64_t throttled_ns;
    int32_t cpu, syscall;
    StackId stack;
    Interrupt interrupt;
    Thread waker;  ///< Its id is 0 for none.
    StackId waker_stack;
  };
  struct Scope {
    int64_t begin_ns, end_ns;
    std::string text;
    int64_t tid, end_tid;
  };
  struct Mark {
    int64_t time_ns;
    const EventType* type;
    std::string text;
    StackId stack;
  };
  /// Each kind is thinned separately, so that system calls do not crowd out the program's own events.
  enum MarkKind : uint8_t { program, kernel, sample };

  Lane(Thread of, bool takes_part);
  uint64_t omitted() const;

  Thread thread;
  bool is_involved;       ///< Such lanes hold more.
  int64_t active_ns = 0;  ///< Running or runnable.
  Longest<Stretch> stretches;
  Longest<Scope> scopes;
  std::array<Downsampled<Mark>, 3> marks;
  /// The time of the stretches that were too many to keep, by slice of the timeline and by State. Empty if
  /// none.
  std::vector<std::array<int64_t, state_count>> slices;
};

class Timeline {
 public:
  /// Shows a little more than `begin_ns` to `end_ns`, and the `involved` threads first. If they wait for
  /// a `contested_cpu`, every thread that runs on it is kept, since any may turn out to be involved.
  Timeline(int64_t begin_ns, int64_t end_ns, std::vector<int64_t> involved, int32_t contested_cpu = -1);

  /// Shows one more thread among the first, if there is room.
  void involve(int64_t tid);

  int64_t begin_ns() const { return begin_ns_; }
  int64_t end_ns() const { return end_ns_; }
  bool overlaps(int64_t begin_ns, int64_t end_ns) const { return begin_ns <= end_ns_ && end_ns >= begin_ns_; }

  // Whatever is added must overlap the timeline.
  void add(const Interval& interval, const Schedule& schedule, StackTable& stacks);
  void add(const Loss& loss);
  /// Null if there are too many lanes. The limit is higher for threads that run on the contested CPU.
  Lane* add_lane(const Thread& thread, bool is_on_contested_cpu = false);
  /// That of the event's thread; null if there are too many.
  Lane* lane_of(const Event& event);
  /// The spans that belong to no one thread: those with keys, and those that end on another than they began.
  Longest<Lane::Scope>& cross_thread_spans() { return cross_thread_spans_; }
  const Longest<Lane::Scope>& cross_thread_spans() const { return cross_thread_spans_; }

  /// Call it once the schedule has seen the whole trace.
  void finish(const Schedule& schedule);

  /// The involved threads in their order, and then the most active of the others.
  std::vector<const Lane*> lanes() const;
  /// Gives each thread that it shows or mentions, with a name that it had, or none.
  void for_each_thread(const std::function<void(const Thread&)>& on_thread) const;
  /// Whether other threads did something too.
  bool omits_threads() const;
  /// The times of its first losses; the last one stands for all that follow.
  const std::vector<std::pair<int64_t, int64_t>>& losses() const { return losses_; }

 private:
  bool involves(int64_t tid) const { return std::ranges::find(involved_, tid) != involved_.end(); }
  void add_to_slices(Lane& lane, State state, int64_t begin_ns, int64_t end_ns) const;

  int64_t begin_ns_, end_ns_;
  std::vector<int64_t> involved_;
  int32_t contested_cpu_;
  Longest<Lane::Scope> cross_thread_spans_;
  std::unordered_map<int64_t, Lane> lanes_;
  std::vector<std::pair<int64_t, int64_t>> losses_;
};

}  // namespace weft::analysis
