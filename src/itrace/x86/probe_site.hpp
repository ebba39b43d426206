#pragma once

#include "itrace/address_space.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {

/// Whether the kernel may have put this in the place of one of the program's instructions, for a probe: an
/// int3, or since Linux 6.18 a call of its own code. It then runs the program's instruction out of sight.
inline bool may_be_probe(const Instruction& instruction, AddressSpace& space) {
  constexpr uint8_t int3 = 0xcc;
  return instruction.storage[0] == int3 ||
         (instruction.kind == Instruction::Kind::call && space.is_probe_code(instruction.target));
}

}  // namespace weft::itrace::x86
