#pragma once

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace {

/// Tracks whether a process ignores SIGTRAP or SIGSEGV. Each step or trap of the tracer forces one of those,
/// and the kernel then resets an ignored signal to its default action. This class sets SIG_IGN again before
/// the program could notice.
class IgnoredSignals {
 public:
  /// Reads which signals are ignored. Call it before the tracer raises a trap.
  void note(const Thread& thread);
  /// Records a signal as ignored after a trap has already reset it.
  void add(int signal) { signals_ |= signal_bit(signal); }
  bool contains(int signal) const { return (signals_ & signal_bit(signal)) != 0; }
  void begin_call(const Thread& thread);
  void end_call() { --calls_; }

  /// Whether the stop is for a signal that the kernel would have discarded, but for the tracer.
  bool discards(const Thread& thread, const Stop& stop) const;
  /// Call it after the program has changed the action of `signal`.
  void reload(const Thread& thread, int signal);

  /// Whether restore() is due, now that no call is being traced.
  bool needs_restore() const { return signals_ != 0 && calls_ == 0; }
  /// Sets SIG_IGN again, through RemoteCalls. While any call is being traced, `thread` must be in one.
  void restore(Thread& thread, AddressSpace& space);

 private:
  SignalSet signals_ = 0;
  unsigned calls_ = 0;
};

}  // namespace weft::itrace
