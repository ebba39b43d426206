#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::itrace {

/// A breakpoint on an instruction or, with `is_write`, a watchpoint on a word. An address of 0 means none.
struct Breakpoint {
  uint64_t address = 0;
  bool is_write = false;

  bool operator==(const Breakpoint&) const = default;
};

/// A hardware breakpoint made with perf_event_open. A hit sends the thread SIGSTOP with the code POLL_IN.
///
/// ptrace's breakpoints force SIGTRAP on the thread. If the program has blocked or ignored that, the kernel
/// unblocks it and resets its action, and the old state is lost. SIGSTOP can be neither blocked nor ignored.
/// A perf breakpoint also disappears if weft dies.
class PerfBreakpoint {
 public:
  /// Sets, moves or clears the breakpoint. Returns false if the kernel refuses. The thread need not be
  /// stopped.
  bool watch(pid_t tid, Breakpoint breakpoint);
  /// Whether it has been hit since clear_hits(), even if it has been moved or turned off since.
  bool has_hit() const { return had_hit_ || (breakpoint_.address != 0 && count_hits() != known_hits_); }
  void clear_hits();

 private:
  uint64_t count_hits() const;

  Descriptor event_;
  Breakpoint breakpoint_;
  uint64_t known_hits_ = 0;
  bool had_hit_ = false;
};

}  // namespace weft::itrace
