#pragma once

#include "base/proc.hpp"
#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace::x86 {

/// Makes system calls and function calls in a traced thread. The thread must be stopped outside a system
/// call, or at a PTRACE_INTERRUPT stop. The destructor restores its registers and signal mask, but a signal
/// that it had stopped for is dropped. Methods throw ThreadGone.
class RemoteCalls {
 public:
  RemoteCalls(Thread& thread, AddressSpace& space);
  RemoteCalls(const RemoteCalls&) = delete;
  ~RemoteCalls();

  /// False for a 32-bit thread, and under a seccomp filter, which might kill the program for such calls.
  static bool can_make_system_calls(const Thread& thread, const TaskStatus& status);
  /// Returns the result, or a negated errno. It raises no SIGTRAP.
  int64_t system_call(uint64_t number, std::initializer_list<uint64_t> arguments);
  // These two call rt_sigaction. The action's flags and mask are kept.
  uint64_t signal_handler(int signal);
  void set_signal_handler(int signal, uint64_t handler);
  /// Single-steps a short function that takes no arguments and uses only general registers. Returns its
  /// result, or 0 if it does not return.
  uint64_t call(uint64_t function);

 private:
  int await_stop() const;
  int run(Thread::Until until);
  uint64_t read_action(int signal);

  Thread& thread_;
  AddressSpace& space_;
  Registers saved_;
  SignalSet saved_mask_;
  uint64_t system_call_address_ = 0;
  bool has_suppressed_sigstop_ = false;
};

}  // namespace weft::itrace::x86
