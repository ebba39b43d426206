#pragma once

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace::x86 {

/// Borrows a thread that is stopped for a signal or an interruption, and gives it back as it was, but stopped
/// for a signal that must not be delivered. Throws ThreadGone.
class RemoteCalls {
 public:
  RemoteCalls(Thread& thread, AddressSpace& space);
  RemoteCalls(const RemoteCalls&) = delete;
  ~RemoteCalls();

  /// For a 64-bit thread. A failure is a negated errno.
  int64_t system_call(uint64_t number, std::initializer_list<uint64_t> arguments);
  /// Runs a short function that takes no arguments and uses only general registers; 0 if it does not return.
  uint64_t call(uint64_t function);

 private:
  bool step();

  Thread& thread_;
  AddressSpace& space_;
  Registers saved_;
  SignalSet saved_mask_;
  uint64_t system_call_address_ = 0;
  bool owes_stop_ = false;
};

}  // namespace weft::itrace::x86
