#pragma once

// Follows every thread's state through the scheduler's events of weft, trace-cmd, perf or LTTng.
//
//   Schedule schedule(reader, [&](const Interval& interval) { ... });
//   read_through(reader, [&](const Event& event) { schedule.see(event); },
//                [&](const Loss& loss) { schedule.lose(loss); });
//   schedule.finish();

#include <functional>
#include <memory>

#include "analysis/schedule/cpu_turns.hpp"
#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

class Schedule {
 public:
  /// A thread's intervals come in order and without gaps, each some time after its end.
  using OnInterval = std::function<void(const Interval&)>;

  Schedule(const Reader& reader, OnInterval on_interval);
  ~Schedule();

  // What the events so far have held.
  bool has_switches() const;
  bool has_wakeups() const;
  bool has_stacks() const;
  /// Whether the threads that are not Thread::is_recorded are known to be mere bystanders.
  bool knows_recorded_threads() const;
  bool is_bystander(const Thread& thread) const { return !thread.is_recorded && knows_recorded_threads(); }

  /// Takes every event, in time order.
  void see(const Event& event);
  void lose(const Loss& loss);
  /// Ends every thread's last interval, at the last event.
  void finish();

  /// Null for one that has not been seen, or that ended long ago.
  const Thread* thread(int64_t tid) const;
  /// Gives the intervals of a thread that are not yet over, as if they ended at the latest event.
  void peek(int64_t tid, const OnInterval& on_interval) const;
  /// Divides a recent stretch of time among those who had a CPU.
  void turns(int32_t cpu, int64_t begin_ns, int64_t end_ns, const CpuTurns::OnTurn& on_turn) const;

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace weft::analysis
