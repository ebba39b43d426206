#pragma once

// Why a thread's time passed. See docs/explain.md.

#include <cstdint>
#include <string_view>

#include <weft/export.h>

namespace weft {

/// Later releases add causes, at the end.
enum class Cause : uint8_t {
  unknown,    ///< The trace does not account for the time.
  cpu,        ///< Running.
  faults,     ///< Running, mostly in page faults.
  preempted,  ///< Runnable while another thread had the CPU.
  runnable,   ///< Runnable while the CPU was idle, or its holder is not known.
  lock,       ///< Blocked on a mutex, a reader-writer lock, a file lock or a lock of the kernel's.
  condition,
  semaphore,
  future,
  barrier,
  join,
  futex,  ///< Blocked on a futex of no known kind.
  sleep,
  poll,
  signal,
  child,
  pipe,
  socket,
  disk,
  fault,       ///< Blocked until a page was there.
  stopped,     ///< By a signal, a debugger or the freezer.
  unborn,      ///< The thread did not exist yet.
  kernel,      ///< Blocked uninterruptibly on something else.
  blocked,     ///< Blocked interruptibly on something else.
  throttled,   ///< Runnable, but its cgroup had used up its CPU quota.
  reclaim,     ///< Running or blocked while the kernel freed or compacted memory for it.
  interrupts,  ///< On a CPU that was serving interrupts.
  queued,      ///< A request was ready, and its server did something else.
  upstream,    ///< A request waited for the reply of another server.
  gc,          ///< Collecting garbage, or stopped while other threads did.
  gil,         ///< Blocked on Python's global interpreter lock.
};

/// The kind of interrupt that woke a thread.
enum class Interrupt : uint8_t { none, timer, network, disk, other };

// The words that `weft explain` prints. They last as long as the program.
WEFT_API std::string_view name_of(Cause cause);
/// Empty for Interrupt::none, and "interrupt" for Interrupt::other.
WEFT_API std::string_view name_of(Interrupt interrupt);

}  // namespace weft
