#pragma once

#include "base/proc.hpp"
#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace::x86 {

/// Borrows a thread that is stopped outside a system call or interrupted, and gives it back as it was, but
/// with no signal to deliver. Throws ThreadGone.
class RemoteCalls {
 public:
  RemoteCalls(Thread& thread, AddressSpace& space);
  RemoteCalls(const RemoteCalls&) = delete;
  ~RemoteCalls();

  /// Not in a 32-bit thread, nor under a seccomp filter that might kill the program for them.
  static bool can_make_system_calls(const Thread& thread, const TaskStatus& status);
  /// It raises no trap. A failure is a negated errno.
  int64_t system_call(uint64_t number, std::initializer_list<uint64_t> arguments);
  // These two make system calls. The rest of the signal's action stays.
  uint64_t signal_handler(int signal);
  void set_signal_handler(int signal, uint64_t handler);
  /// Steps through a short function that takes no arguments and uses only general registers; 0 if it does not
  /// return.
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
  bool owes_stop_ = false;
};

}  // namespace weft::itrace::x86
