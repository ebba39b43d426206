#pragma once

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

  /// For a 64-bit thread. It raises no trap. A failure is a negated errno.
  int64_t system_call(uint64_t number, std::initializer_list<uint64_t> arguments);
  /// Likewise. The rest of the signal's action stays.
  void ignore_signal(int signal);
  /// Steps through a short function that takes no arguments and uses only general registers; 0 if it does not
  /// return.
  uint64_t call(uint64_t function);

 private:
  int await_stop() const;
  int run(Thread::Until until);
  uint64_t free_stack() const;

  Thread& thread_;
  AddressSpace& space_;
  Registers saved_;
  SignalSet saved_mask_;
  uint64_t system_call_address_ = 0;
  bool owes_stop_ = false;
};

}  // namespace weft::itrace::x86
