#include "itrace/x86/goroutine.hpp"

#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {
namespace {

/// Whether the code at `address` runs straight on, makes a call, and then jumps to `entry`.
bool calls_and_jumps_to(AddressSpace& space, uint64_t address, uint64_t entry) {
  // Up to 24 argument registers are saved before the call and loaded after it.
  constexpr int max_instructions = 64;
  bool has_called = false;
  for (int count = 0; count < max_instructions; ++count) {
    const Instruction instruction = decode(space.original_code(address), address, false);
    if (instruction.kind == Instruction::Kind::jump) return has_called && instruction.target == entry;
    if (instruction.kind == Instruction::Kind::call) {
      has_called = true;
    } else if (instruction.kind != Instruction::Kind::plain) {
      return false;
    }
    address = instruction.end();
  }
  return false;
}

}  // namespace

std::optional<uint64_t> find_stack_check_end(AddressSpace& space, uint64_t entry) {
  constexpr int max_instructions = 8;
  constexpr uint8_t condition_mask = 0xf, below_or_equal = 6;
  uint64_t address = entry;
  for (int count = 0; count < max_instructions; ++count) {
    const Instruction instruction = decode(space.original_code(address), address, false);
    address = instruction.end();
    if (instruction.kind == Instruction::Kind::branch) {
      if (!calls_and_jumps_to(space, instruction.target, entry)) break;
      // The check of a very large frame has another branch before this one.
      if ((instruction.opcode & condition_mask) == below_or_equal) return address;
    } else if (instruction.kind != Instruction::Kind::plain || instruction.writes_memory) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace weft::itrace::x86
