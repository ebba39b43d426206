#pragma once

#include "itrace/thread.hpp"

namespace weft::itrace {

/// Those with which steps and translated code call the tracer.
constexpr SignalSet tracers_signals = signal_bit(SIGTRAP) | signal_bit(SIGSEGV);

/// A traced thread's signal mask. The kernel takes the program's handler away if it finds one of the tracer's
/// signals blocked. So they are unblocked while the thread runs, and the program's own mask is put back
/// wherever it could be seen.
class SignalMask {
 public:
  explicit SignalMask(Thread& thread) : thread_(thread) { reload(); }

  /// After the kernel may have changed it.
  void reload() { applied_ = programs_ = thread_.signal_mask(); }
  void apply_tracers();
  void apply_programs();
  /// Puts off all of the program's signals, until one of those two.
  void block_programs() { apply(~tracers_signals); }

  /// Whether the signal only got through because of the tracer.
  bool has_let_through(int signal) const { return (programs_ & ~applied_ & signal_bit(signal)) != 0; }
  /// Makes such a signal pending again, once the program's mask is back.
  void hold(int signal) { held_ |= signal_bit(signal); }

  // A timer can tick faster than a traced handler returns, and the thread would then never get any further.
  // Such signals are blocked for a while. `instructions` is how many have been recorded, and `allowance` how
  // many a thread should get through between two ticks.
  void note_delivery(const siginfo_t& signal, uint64_t instructions, uint64_t allowance);
  void note_handler_return(uint64_t instructions) { latest_return_ = instructions; }
  /// Returns whether signals are still being put off.
  bool defer_until(uint64_t instructions, uint64_t allowance);

 private:
  void apply(SignalSet mask);

  Thread& thread_;
  SignalSet programs_ = 0;
  SignalSet applied_ = 0;
  SignalSet held_ = 0;
  SignalSet deferred_ = 0;
  SignalSet pressing_ = 0;
  unsigned deliveries_without_progress_ = 0;
  uint64_t latest_return_ = UINT64_MAX;
};

enum class Disposition : uint8_t { ignored, handled, stops_or_kills };
Disposition disposition_of(const Thread& thread, int signal);

}  // namespace weft::itrace
