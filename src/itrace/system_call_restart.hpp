#pragma once

#include "base/clock.hpp"
#include "itrace/sleep_monitor.hpp"
#include "itrace/x86/blocking_call.hpp"

namespace weft::itrace {

/// Completes a blocking system call after an interruption that would not have happened natively. That is a
/// stop for the tracer, or an ignored signal, which the kernel does deliver to a traced thread.
///
/// The call is repeated for the bytes that are left, and is interrupted when its original timeout expires.
/// Its arguments are changed only between its entry and exit stops. At every other stop it looks like an
/// ordinary call that the kernel is about to restart, so the rest of the tracer can ignore this class.
///
/// Some calls, such as epoll_wait, fail with EINTR at any stop. They are restarted too, unless job control
/// has stopped the thread, which makes them fail natively.
class SystemCallRestart {
 public:
  SleepMonitor& sleeps() { return sleeps_; }

  /// Call it at every stop, before anything else reads the registers.
  void handle(Thread& thread, const AddressSpace& space, const Stop& stop);
  /// Call it when job control stops the thread.
  void handle_group_stop(Thread& thread, const AddressSpace& space);

  bool is_under_way() const { return restart_.has_value(); }
  /// When the call's timeout expires. The tracer must then interrupt the thread.
  uint64_t deadline_ns() const { return restart_ ? restart_->deadline_ns : never_ns; }
  /// At a PTRACE_INTERRUPT stop, lets the kernel finish the call without the tracer, if that is possible.
  void leave_to_kernel(Thread& thread, const AddressSpace& space);

 private:
  struct Restart {
    x86::BlockingCall call;
    uint64_t deadline_ns = never_ns;
    uint64_t done_bytes = 0;
    int64_t code = 0;  ///< The result that asks the kernel for a restart.
  };
  struct Completion {
    uint64_t sleeps = 0;
    int64_t result = 0;
    x86::BlockingCall::Arguments arguments{};

    bool operator==(const Completion&) const = default;
  };

  bool has_failed_natively(const Thread& thread) const {
    return group_stop_sleeps_ && group_stop_sleeps_ == count_sleeps(thread);
  }
  void begin(Thread& thread, const AddressSpace& space, Registers& registers);
  void leave(Restart& restart, Thread& thread, Registers& registers);
  void end(const Restart& restart, Thread& thread, Registers& registers, int64_t result);

  SleepMonitor sleeps_;
  std::optional<Restart> restart_;
  /// The call that was completed last. A thread can stop several times on its way out of it, and those stops
  /// must not restart it again.
  Completion latest_completion_;
  /// The latest system call whose EINTR was turned into a restart.
  std::optional<uint64_t> hidden_number_;
  /// count_sleeps() at the latest group stop that ended a call. The thread is still on its way out of that
  /// call until it has slept again.
  std::optional<uint64_t> group_stop_sleeps_;
};

}  // namespace weft::itrace
