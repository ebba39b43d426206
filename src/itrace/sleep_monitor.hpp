#pragma once

#include <span>

#include "itrace/thread.hpp"

namespace weft::itrace {

/// Finds out when a thread went to sleep in a system call, so that a restarted call keeps its deadline. The
/// kernel does not record that time, and stopping at every system call would be slow, so /proc is polled.
class SleepMonitor {
 public:
  /// The first poll. The thread may have been asleep for long, so this also reads when it last ran.
  void poll_at_attach(const Thread& thread);
  void poll(const Thread& thread);

  /// When the given system call began, for a thread that is stopped at its exit. The result is never too
  /// early: a sleep that no poll saw is taken to have begun now.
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

/// The number of voluntary context switches of a stopped thread, not counting its stops for the tracer.
uint64_t count_sleeps(const Thread& thread);

}  // namespace weft::itrace
