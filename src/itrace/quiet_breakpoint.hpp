#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::itrace {

/// An instruction to stop before, or a word to stop after a write to. An address of 0 is none.
struct Breakpoint {
  uint64_t address = 0;
  bool is_write = false;

  bool operator==(const Breakpoint&) const = default;
};

/// A hardware breakpoint, held through perf, that sends its thread SIGSTOP with the code POLL_IN.
///
/// ptrace's own breakpoints force SIGTRAP on the thread: if that is blocked or ignored, the kernel unblocks
/// it and drops its handler, and keeps no record of either. SIGSTOP can be neither. A quiet breakpoint also
/// goes away when weft dies.
class QuietBreakpoint {
 public:
  /// False if the kernel will not have it. The thread need not be stopped.
  bool watch(pid_t tid, Breakpoint breakpoint);
  /// Whether it has been hit since forget_hits(), even if it has been moved or turned off since.
  bool has_hit() const { return had_hit_ || (breakpoint_.address != 0 && count_hits() != known_hits_); }
  void forget_hits();

 private:
  uint64_t count_hits() const;

  Descriptor event_;
  Breakpoint breakpoint_;
  uint64_t known_hits_ = 0;
  bool had_hit_ = false;
};

}  // namespace weft::itrace
