#pragma once

#include "itrace/access_list.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// What a system call writes to the program's memory, as its interface documents it.
class KernelWrites {
 public:
  /// Whether a 64-bit system call can write anything that this class knows of.
  static bool are_possible(uint32_t number);

  KernelWrites(const Registers& at_entry, bool has_32_bit_numbers, const AddressSpace& space);
  /// `registers` has the call's arguments and its result.
  void add_to(AccessList& list, const Registers& registers) const;

 private:
  uint64_t number_;
  bool is_compat_;
  const AddressSpace& space_;
  uint32_t address_room_ = 0;  ///< For a socket's address or option. The kernel overwrites this length.
};

/// Adds the frame that the kernel has built for a signal handler that is about to start.
void add_signal_frame(AccessList& list, const Registers& at_handler, const AddressSpace& space);

}  // namespace weft::itrace::x86
