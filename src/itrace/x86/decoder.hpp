#pragma once

// Zydis, for the files that look into instructions.

#include <Zydis/Zydis.h>

#include <optional>
#include <span>

#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

using Operands = std::span<const ZydisDecodedOperand>;

struct Decoded {
  /// False if the bytes do not start with an instruction that Zydis knows.
  bool decode(std::span<const uint8_t> bytes, bool is_32_bit);
  Operands operands() const { return {storage, instruction.operand_count}; }

  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand storage[ZYDIS_MAX_OPERAND_COUNT];
};

/// The general register that `name` is a part of.
std::optional<Register> general_register(ZydisRegister name);
inline uint16_t general_bit(ZydisRegister name) {
  const std::optional<Register> number = general_register(name);
  return number ? bit_of(*number) : 0;
}
inline bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

}  // namespace weft::itrace::x86
