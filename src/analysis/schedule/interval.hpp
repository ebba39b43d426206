#pragma once

// What a thread was doing over a stretch of time.

#include <functional>
#include <string>

#include <weft/thread.hpp>

#include "analysis/schedule/syscalls.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {

using State = ThreadState;
constexpr size_t state_count = thread_state_count;

struct Thread {
  /// Stands for the time of something that did not happen during the trace. It is less than any real time.
  static constexpr int64_t never = INT64_MIN;

  int64_t tid = 0;  ///< Negative for a thread outside the recorder's pid namespace.
  int64_t pid = 0;  ///< 0 if not known.
  std::string comm;
  /// Whether it has events of its own. Otherwise the trace may hold only its switches and wake-ups with those
  /// that do.
  bool is_recorded = false;
  /// Whether the tracer must have been following this thread, since one of its switches would otherwise not
  /// be in the trace.
  bool is_followed = false;
  int64_t birth_ns = never;  ///< Tells apart the threads that have had one id.
  int64_t exec_ns = never;   ///< When it last replaced its program.

  /// An empty name changes nothing.
  void rename(std::string_view name) {
    if (!name.empty() && comm != name) comm = name;
  }
  bool operator==(const Thread&) const = default;
  static Thread of(const ThreadInfo& info) {
    return {.tid = info.tid,
            .pid = info.pid,
            .comm = info.comm,
            .is_recorded = info.is_recorded,
            .birth_ns = info.birth_ns};
  }
  operator ThreadInfo() const { return {tid, pid, comm, is_recorded, birth_ns}; }
};

/// What ended a wait.
struct Wake {
  /// A soft interrupt may be one that a thread runs to deliver its own packet; see explain/causes.hpp.
  enum By : uint8_t { unknown, thread, interrupt, soft_interrupt };

  By by = unknown;
  int64_t tid = 0;                  ///< The thread that had the CPU. It is the waker only if `by` says so.
  int32_t syscall = no_syscall;     ///< The one that the waker was in.
  const RawStack* stack = nullptr;  ///< The waker's, or the kernel's in an interrupt; null if not recorded.
};

/// Its pointers expire when the callback that was given it returns.
struct Interval {
  const Thread* thread = nullptr;
  State state = State::unknown;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  /// Where it ran. For a preempted thread, the CPU that it lost; for any other wait, the one that it then
  /// got. A runnable thread may have spent part of the time in another CPU's queue.
  int32_t cpu = -1;
  // Only off the CPU.
  int32_t syscall = no_syscall;
  Futex futex;
  const RawStack* stack = nullptr;  ///< Where it left the CPU; null if not recorded.
  /// Whether `stack` is that of an earlier wait at the same site, as the recorder only samples short waits.
  bool is_stack_borrowed = false;
  bool is_preempted = false;        ///< Runnable without having waited for anything.
  bool is_uninterruptible = false;  ///< Blocked in state D.
  bool is_interrupted = false;      ///< Blocked until a signal, rather than until what it waited for.
  bool is_unborn = false;  ///< Blocked, in that the thread did not exist yet; its creator is the waker.
  /// The trace says that it is in no system call. Otherwise `no_syscall` may mean that the call is not known.
  bool is_outside_syscall = false;
  Wake wake;  ///< Of a blocked interval, which ends at the wake-up, and of the runnable one that follows.
};

/// Receives each thread's intervals in order and without gaps. An interval may be reported some time after it
/// has ended.
using OnInterval = std::function<void(const Interval&)>;

}  // namespace weft::analysis
