#pragma once

#include <span>

#include "itrace/thread.hpp"

namespace weft::itrace {

/// Finds out when a thread went to sleep in a system call. The kernel keeps no record of that once the thread
/// is awake, and stopping it at every call would slow it down, so it is looked at from time to time.
class SleepWatch {
 public:
  /// For a thread that may have been asleep for long before the tracer came.
  void look_back(const Thread& thread);
  void look(const Thread& thread);

  /// For a stopped thread that is leaving this call. It is never too early: a sleep that was not seen is
  /// taken to have begun now.
  uint64_t begin_ns(const Thread& thread, uint64_t number, std::span<const uint64_t> arguments) const;

 private:
  bool note_new_sleep(const Thread& thread);

  std::optional<uint64_t> sleeps_;
  std::string call_;  ///< As /proc/PID/syscall has it.
  uint64_t seen_ns_ = 0;
  /// When the thread last ran, by the scheduler's clock of that CPU; 0 if that was not read.
  uint64_t last_ran_ns_ = 0;
  uint32_t cpu_ = 0;
};

/// How often a stopped thread has slept, not counting the tracer's stops.
uint64_t count_sleeps(const Thread& thread);

}  // namespace weft::itrace
