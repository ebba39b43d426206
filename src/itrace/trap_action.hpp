#pragma once

#include "itrace/ignored_signals.hpp"

namespace weft::itrace {

/// Tracks a process's action for SIGTRAP while it has ptrace breakpoints. If a thread hits one with SIGTRAP
/// blocked or ignored, the kernel unblocks the signal and resets its action, and the old state is lost. So
/// the action is read beforehand, and kept up to date by a breakpoint on the program's sigaction.
class TrapAction {
 public:
  TrapAction(AddressSpace& space, IgnoredSignals& ignored_signals)
      : space_(space), ignored_signals_(ignored_signals) {}

  bool is_known() const { return handler_.has_value(); }
  /// Call it when the program may have changed the action without hitting that breakpoint.
  void invalidate() { handler_.reset(); }
  /// Reads the action, through RemoteCalls.
  void read(Thread& thread);
  /// Call it when a thread is about to make the system call rt_sigaction.
  void note_change(Registers registers);
  /// At a ptrace breakpoint, restores the action and the mask that the kernel has reset. `was_pending` says
  /// that the program had a blocked SIGTRAP pending. Uses RemoteCalls.
  void restore(Thread& thread, bool was_pending);

 private:
  AddressSpace& space_;
  IgnoredSignals& ignored_signals_;
  std::optional<uint64_t> handler_;
};

}  // namespace weft::itrace
