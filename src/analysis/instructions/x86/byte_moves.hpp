#pragma once

// The instructions that only move bytes about: in general registers, in vectors and in memory.

#include <Zydis/Zydis.h>

#include <string_view>

#include "analysis/instructions/x86/data_flow.hpp"

namespace weft::analysis::x86 {

struct Decoded {
  explicit Decoded(const Instruction& instruction);

  std::span<const ZydisDecodedOperand> operands() const { return {all, info.operand_count}; }
  std::span<const ZydisDecodedOperand> visible() const { return {all, info.operand_count_visible}; }

  ZydisDecodedInstruction info{};
  ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
  std::string_view name;  ///< Its mnemonic, without the "v" of AVX. Empty if the bytes are no instruction.
};

Register register_of(ZydisRegister name);

struct ByteSource {
  enum class Kind : uint8_t { unknown, kept, operand, zero, sign };
  Kind kind = Kind::unknown;
  const ZydisDecodedOperand* operand = nullptr;
  uint64_t byte = 0;
};

/// Where a byte of `target` comes from. `byte` lies within the register that the operand names.
ByteSource source_of_byte(const Decoded& decoded, const ZydisDecodedOperand& target, uint64_t byte);

}  // namespace weft::analysis::x86
