#pragma once

#include "base/clock.hpp"
#include "itrace/sleep_watch.hpp"
#include "itrace/x86/blocking_call.hpp"

namespace weft::itrace {

/// Finishes a thread's blocking call after an interruption that the program would not have had natively: a
/// stop for the tracer, or a signal that it ignores, which the kernel still delivers under ptrace.
///
/// The call is made again for the bytes that are left, and interrupted when its first timeout would have
/// passed. Its arguments are changed only between its entry and its exit. At every other stop the thread
/// looks like any whose call the kernel is about to restart, so the rest of the tracer need not know.
class SystemCallRestart {
 public:
  SleepWatch& sleeps() { return sleeps_; }

  /// To be shown every stop, before anything else looks at the registers.
  void handle(Thread& thread, const AddressSpace& space, const Stop& stop);

  bool is_under_way() const { return restart_.has_value(); }
  /// When the thread has to be interrupted.
  uint64_t deadline_ns() const { return restart_ ? restart_->deadline_ns : never_ns; }
  /// At an interruption, leaves the rest to the kernel if that can be done.
  void hand_over(Thread& thread, const AddressSpace& space);

 private:
  struct Restart {
    x86::BlockingCall call;
    uint64_t deadline_ns = never_ns;
    uint64_t done_bytes = 0;
    int64_t code = 0;  ///< The result that asks the kernel for a restart.
  };
  struct Ending {
    uint64_t sleeps = 0;
    int64_t result = 0;
    x86::BlockingCall::Arguments arguments{};

    bool operator==(const Ending&) const = default;
  };

  void begin(Thread& thread, const AddressSpace& space, Registers& registers);
  void leave(Restart& restart, Thread& thread, Registers& registers);
  void end(const Restart& restart, Thread& thread, Registers& registers, int64_t result);

  SleepWatch sleeps_;
  std::optional<Restart> restart_;
  /// A thread can stop several times on its way out of one call, which must not then be begun again.
  Ending latest_ending_;
};

}  // namespace weft::itrace
