#pragma once

#include <Zydis/Zydis.h>

#include <optional>
#include <span>

#include "symbols/elf_file.hpp"

namespace weft::capture {

struct Instruction : ZydisDecodedInstruction {
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  uint64_t address;

  /// Nothing if the bytes there are no instruction.
  static std::optional<Instruction> at(const symbols::ElfFile& file, uint64_t address);

  uint64_t next() const { return address + length; }
  std::span<const ZydisDecodedOperand> all_operands() const { return {operands, operand_count}; }
  bool is_call() const { return meta.category == ZYDIS_CATEGORY_CALL; }
  bool is_return() const { return mnemonic == ZYDIS_MNEMONIC_RET; }
  bool is_jump() const { return mnemonic == ZYDIS_MNEMONIC_JMP; }
  bool is_conditional_jump() const { return meta.category == ZYDIS_CATEGORY_COND_BR; }
  bool is_padding() const { return mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3; }
  /// Whether the instruction after it can be the next to run.
  bool falls_through() const;
  /// The target of a direct jump or call.
  std::optional<uint64_t> target() const;
  /// The absolute or rip-relative address in a memory operand, with or without an index.
  std::optional<uint64_t> fixed_address(const ZydisDecodedOperand& operand) const;

  // These take a general register's DWARF number, and count an access to any part of it.
  bool reads(uint8_t number) const;
  bool writes(uint8_t number) const;

  /// Whether the kernel accepts a uprobe on this instruction, and the program then behaves as before.
  bool can_be_probed() const;
};

/// DWARF's number of the general register of which `part` is the whole or the low end.
std::optional<uint8_t> register_number(ZydisRegister part);

}  // namespace weft::capture
