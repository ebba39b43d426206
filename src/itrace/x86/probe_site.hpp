#pragma once

#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {

/// Whether the instruction may be a uprobe's patch: an int3 or, since Linux 6.18, a call into the kernel's
/// trampoline. The kernel then runs the original instruction elsewhere, or emulates it.
inline bool may_be_probe(const Instruction& instruction, AddressSpace& space) {
  constexpr uint8_t int3 = 0xcc;
  return instruction.storage[0] == int3 ||
         (instruction.kind == Instruction::Kind::call && space.is_probe_code(instruction.target));
}

}  // namespace weft::itrace::x86
