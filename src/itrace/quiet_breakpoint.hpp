#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::itrace {

/// A hardware breakpoint, held through perf, that sends its thread SIGSTOP with the code POLL_IN.
///
/// ptrace's own breakpoints force SIGTRAP on the thread: if that is blocked or ignored, the kernel unblocks
/// it and drops its handler, and keeps no record of either. SIGSTOP can be neither. A quiet breakpoint also
/// goes away when weft dies.
class QuietBreakpoint {
 public:
  /// An address of 0 turns it off. False if the kernel will not have it.
  bool watch(pid_t tid, uint64_t address);
  /// Whether it has been hit since it was set, or since forget_hits().
  bool has_hit() const { return address_ != 0 && count_hits() != known_hits_; }
  void forget_hits();

 private:
  uint64_t count_hits() const;

  Descriptor event_;
  uint64_t address_ = 0;
  uint64_t known_hits_ = 0;
};

}  // namespace weft::itrace
