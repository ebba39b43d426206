#pragma once

// The latest omitted events of each thread: how it last got a CPU and left one, who woke it since, its system
// call and its stacks. They are written when detail is kept again, so a reader knows what every thread is
// doing at that moment, however long ago it began. A lock's holder has often been asleep since before anybody
// waited.

#include <functional>

#include "base/id_map.hpp"
#include "capture/keep/event_merger.hpp"

namespace weft::capture {

class LastEvents {
 public:
  /// One thread's part in an event.
  struct Subject {
    int64_t tid = 0;  ///< 0 for none.
    bool is_arriving = false;
    bool has_ended = false;
  };
  struct Copy {
    ctf_writer::EventSink* sink;
    uint8_t place;            ///< What the next such event replaces.
    uint64_t serial = 0;      ///< The same for the copies of one event; 0 if the place is empty.
    int64_t leaving_tid = 0;  ///< Of a switch.
    ctf_writer::Origin origin;
    uint64_t time_ns = 0;
    ctf_writer::EventId id = 0;
    std::string bytes;
  };

  /// For an event that bears_on_state().
  std::array<Subject, 2> subjects_of(const HeldEvent& event);
  void see(const HeldEvent& event, const std::array<Subject, 2>& subjects, bool is_written);
  /// The trace has an event of this thread, so it must get the thread's end too.
  void note_written(int64_t tid) { threads_[tid].is_in_trace = true; }

  /// Whether the thread is known to be one that the trace has only where it meets a recorded one.
  bool is_bystander(int64_t tid) const;

  /// Forgets what no reader will need. Returns whether so much is left that it should be taken.
  bool tidy();
  /// Gives the events in time order, and forgets them.
  void take(const std::function<void(const Copy&)>& visit);

 private:
  struct Thread {
    std::vector<Copy> copies;
    uint64_t arrived_ns = 0;
    bool has_left_cpu = false;
    bool is_recorded = false;
    bool is_in_trace = false;
    bool has_ended = false;
  };

  void replace(Thread& thread, uint8_t place, const HeldEvent& event, int64_t leaving_tid,
               bool is_written) const;
  void forget_ended();

  IdMap<Thread> threads_;
  /// Each CPU's last switch, and the thread that was last woken from it.
  std::vector<std::pair<Thread, int64_t>> cpus_;
  size_t ended_count_ = 0;  ///< Since forget_ended().
  uint64_t serial_ = 0;
  bool marks_recorded_threads_ = false;  ///< Whether each has an event of its own when it leaves a CPU.
};

}  // namespace weft::capture
