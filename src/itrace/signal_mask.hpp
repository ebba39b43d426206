#pragma once

#include "itrace/thread.hpp"

namespace weft::itrace {

/// The signals by which single steps and translated code stop for the tracer.
constexpr SignalSet tracer_signals = signal_bit(SIGTRAP) | signal_bit(SIGSEGV);

/// The signal mask of a thread in a traced call. If SIGTRAP or SIGSEGV is blocked when the tracer's trap
/// raises it, the kernel removes the program's handler. So both are unblocked while the thread runs, and the
/// program's own mask is restored for system calls and signal deliveries.
class SignalMask {
 public:
  explicit SignalMask(Thread& thread) : thread_(thread) { reload(); }

  /// Rereads the program's mask, after a system call or a signal may have changed it.
  void reload() { applied_mask_ = program_mask_ = thread_.signal_mask(); }
  void apply_tracer_mask();
  void apply_program_mask();
  /// Blocks all signals but the tracer's, until one of the two masks above is applied.
  void block_program_signals() { apply(~tracer_signals); }

  /// Whether the program has blocked this signal, and it arrived only because the tracer had unblocked it.
  bool is_blocked_by_program(int signal) const {
    return (program_mask_ & ~applied_mask_ & signal_bit(signal)) != 0;
  }
  /// Sends such a signal again once the program's mask is restored, so that it is pending as it would be
  /// natively.
  void resend_later(int signal) { to_resend_ |= signal_bit(signal); }

  // A timer can tick faster than its traced handler returns, so that the thread never makes progress. Such a
  // signal is blocked until the thread has run `budget` more instructions. `instructions` is the count so
  // far.
  void note_delivery(const siginfo_t& signal, uint64_t instructions, uint64_t budget);
  void note_handler_return(uint64_t instructions) { latest_return_ = instructions; }
  /// Starts or ends that blocking. Returns whether any signal is deferred.
  bool defer_until(uint64_t instructions, uint64_t budget);

 private:
  void apply(SignalSet mask);

  Thread& thread_;
  SignalSet program_mask_ = 0;
  SignalSet applied_mask_ = 0;
  SignalSet to_resend_ = 0;
  SignalSet deferred_ = 0;
  SignalSet flooding_ = 0;
  unsigned deliveries_without_progress_ = 0;
  uint64_t latest_return_ = UINT64_MAX;
};

enum class Disposition : uint8_t { ignored, handled, stops_or_kills };
Disposition disposition_of(const Thread& thread, int signal);

}  // namespace weft::itrace
