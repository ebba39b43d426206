#pragma once

// Follows every thread's state through a trace's events. ThreadStates is the state machine beneath it.
//
//   Schedule schedule(reader, [&](const Interval& interval) { ... });
//   read_through(reader, [&](const Event& event) { schedule.see(event); },
//                [&](const Loss& loss) { schedule.lose(loss); });
//   schedule.finish();

#include <functional>
#include <memory>

#include <weft/reader.hpp>

#include "analysis/schedule/cpu_turns.hpp"
#include "analysis/schedule/interval.hpp"
#include "analysis/schedule/omitted_stretches.hpp"
#include "analysis/schedule/throttles.hpp"

namespace weft::analysis {

class Schedule {
 public:
  Schedule(const Reader& reader, OnInterval on_interval);
  ~Schedule();

  // Whether the events so far included each of these.
  bool has_switches() const;
  bool has_wakeups() const;
  bool has_stacks() const;
  /// Whether the threads that are not Thread::is_recorded are known to be bystanders, of which the trace
  /// has only the switches and wake-ups that involve a recorded thread.
  bool knows_recorded_threads() const;
  bool is_bystander(const Thread& thread) const { return !thread.is_recorded && knows_recorded_threads(); }
  /// Whether the trace shows that another tracer followed only some threads, and not this one.
  bool is_partly_seen(const Thread& thread) const;

  /// Takes every event, in time order.
  void see(const Event& event);
  void lose(const Loss& loss);
  /// Ends every thread's last interval, at the last event.
  void finish();

  /// Null for one that has not been seen, or that ended long ago.
  const Thread* thread(int64_t tid) const;
  /// Gives the intervals of a thread that are not yet over, as if they ended at the latest event.
  void peek(int64_t tid, const OnInterval& on_interval) const;
  /// Divides a recent stretch of time among the threads that had a CPU.
  void turns(int32_t cpu, int64_t begin_ns, int64_t end_ns, const CpuTurns::OnTurn& on_turn) const;
  /// What CPU quotas had to do with the whole of a thread's recent runnable interval.
  std::vector<Throttles::Piece> throttled_pieces(int64_t tid, int64_t begin_ns, int64_t end_ns) const;
  /// As turns(), for a part of that interval. Its pieces come as turns of no known holder, and any other turn
  /// comes with a null piece.
  using OnWaitTurn = std::function<void(const CpuTurns::Turn&, const Throttles::Piece*)>;
  void turns_around(std::span<const Throttles::Piece> pieces, int32_t cpu, int64_t begin_ns, int64_t end_ns,
                    const OnWaitTurn& on_turn) const;
  /// The last moment in a recent stretch of time at which a thread that `counts` may have had a CPU.
  /// `begin_ns` if none had.
  int64_t last_run_ns(int64_t begin_ns, int64_t end_ns,
                      const std::function<bool(const Thread&)>& counts) const;
  /// What the trace that has a thread omits by design.
  const OmittedStretches& omitted_for(int64_t tid) const;
  /// The system call of an entry or exit that is about to be seen; `no_syscall` for any other event.
  int32_t syscall_of(const Event& event) const;

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace weft::analysis
