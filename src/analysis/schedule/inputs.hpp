#pragma once

// The scheduler's events as ThreadStates takes them: plain values, whatever trace they came from.

#include <cstdint>
#include <optional>
#include <string_view>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// Why a thread leaves its CPU.
enum class LeaveReason : uint8_t {
  preempted,
  sleep,
  uninterruptible_sleep,  ///< State D.
  exit,
};

/// The system call in which a thread waits, for a trace that says so with the wait.
struct WaitCall {
  int32_t syscall = no_syscall;
  Futex futex;
  uint16_t site = 0;  ///< See WaitSites.
};

/// One thread leaves a CPU to another. The idle task has the id 0.
struct CpuSwitch {
  int32_t cpu = 0;
  int64_t prev_tid = 0;
  LeaveReason reason = LeaveReason::preempted;
  int64_t next_tid = 0;
  std::string_view prev_comm, next_comm;  ///< Empty if not known.
  /// Where the previous thread stopped; null if the event does not say. Its contents are taken.
  RawStack* stack = nullptr;
  Architecture machine = Architecture::unknown;
  std::optional<WaitCall> call;
  /// As model::Meaning::held_ns, if the previous thread is a bystander and the event says.
  std::optional<int64_t> held_ns;
};

struct Wakeup {
  enum Stage : uint8_t {
    waking,  ///< The wake-up starts, in the waker's context.
    queued,  ///< The thread has joined a run queue. This does not tell the waker.
    birth,   ///< A new thread first joins a run queue.
  };

  Stage stage = waking;
  int32_t cpu = 0;  ///< Where the event happened.
  int64_t tid = 0;
  std::string_view comm;
  Wake::By by = Wake::unknown;
  int64_t waker_tid = 0;  ///< The thread that had the CPU, unless `by` is unknown.
  bool is_by_signal = false;
};

/// What shows that a thread is on a CPU, other than a switch.
enum class Activity : uint8_t {
  kernel_event,  ///< A sample or a system call.
  tracepoint,
};

}  // namespace weft::analysis
