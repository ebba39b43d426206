#pragma once

#include "itrace/ignored_signals.hpp"

namespace weft::itrace {

/// What a process does with SIGTRAP, kept for as long as it has ptrace's own breakpoints. If a thread hits
/// one with SIGTRAP blocked or ignored, the kernel unblocks it and resets its action, and keeps no record of
/// either. So the action is read beforehand, and followed through a breakpoint on the program's sigaction.
class TrapAction {
 public:
  TrapAction(AddressSpace& space, IgnoredSignals& ignored_signals)
      : space_(space), ignored_signals_(ignored_signals) {}

  bool is_known() const { return handler_.has_value(); }
  /// After the action may have changed unseen.
  void forget() { handler_.reset(); }
  /// Borrows the thread, as RemoteCalls does.
  void read(Thread& thread);
  /// For a thread that is about to make the system call rt_sigaction.
  void note_change(Registers registers);
  /// Undoes what the kernel did for the breakpoint that the thread has stopped at. Borrows the thread.
  void restore(Thread& thread, bool was_pending);

 private:
  AddressSpace& space_;
  IgnoredSignals& ignored_signals_;
  std::optional<uint64_t> handler_;
};

}  // namespace weft::itrace
