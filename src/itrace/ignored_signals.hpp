#pragma once

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace {

/// Those of the tracer's signals that a process ignores. The kernel takes such a signal back to its default
/// action at each step or trap, so it is ignored again wherever the program could see that.
class IgnoredSignals {
 public:
  /// Before the tracer raises a trap.
  void note(const Thread& thread);
  /// After it has raised one, if the signal is known to have been ignored.
  void add(int signal) { signals_ |= signal_bit(signal); }
  bool contains(int signal) const { return (signals_ & signal_bit(signal)) != 0; }
  void begin_call(const Thread& thread);
  void end_call() { --calls_; }

  /// Whether the stop is for a signal that the kernel would have discarded, but for the tracer.
  bool discards(const Thread& thread, const Stop& stop) const;
  /// After the program has given `signal` an action.
  void reload(const Thread& thread, int signal);

  /// Whether no call is being traced, and restore() is due.
  bool are_owed() const { return signals_ != 0 && calls_ == 0; }
  /// Borrows the thread, as RemoteCalls does. While calls are being traced, it must be in one.
  void restore(Thread& thread, AddressSpace& space);

 private:
  SignalSet signals_ = 0;
  unsigned calls_ = 0;
};

}  // namespace weft::itrace
