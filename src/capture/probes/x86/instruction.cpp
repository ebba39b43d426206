#include "capture/probes/x86/instruction.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

using namespace std::string_view_literals;

constexpr ZydisRegister registers_by_number[] = {
    ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
    ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
    ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
    ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};

bool is_part_of(ZydisRegister part, uint8_t number) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part) == registers_by_number[number];
}

}  // namespace

std::optional<uint8_t> register_number(ZydisRegister part) {
  if (part >= ZYDIS_REGISTER_AH && part <= ZYDIS_REGISTER_BH) return std::nullopt;
  for (uint8_t number = 0; number < uint8_t{std::size(registers_by_number)}; ++number) {
    if (is_part_of(part, number)) return number;
  }
  return std::nullopt;
}

std::optional<Instruction> Instruction::at(const symbols::ElfFile& file, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const std::string_view code = file.bytes_at(address);
  Instruction instruction;
  if (ZYAN_FAILED(
          ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, instruction.operands)))
    return std::nullopt;
  instruction.address = address;
  return instruction;
}

bool Instruction::falls_through() const {
  constexpr ZydisMnemonic traps[] = {ZYDIS_MNEMONIC_UD0, ZYDIS_MNEMONIC_UD1, ZYDIS_MNEMONIC_UD2,
                                     ZYDIS_MNEMONIC_HLT};
  return meta.category != ZYDIS_CATEGORY_RET && !is_jump() && std::ranges::count(traps, mnemonic) == 0;
}

std::optional<uint64_t> Instruction::target() const {
  if (raw.imm[0].is_relative == 0) return std::nullopt;
  return next() + raw.imm[0].value.s;
}

std::optional<uint64_t> Instruction::fixed_address(const ZydisDecodedOperand& operand) const {
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return std::nullopt;
  const ZydisDecodedOperandMem& memory = operand.mem;
  if (memory.segment == ZYDIS_REGISTER_FS || memory.segment == ZYDIS_REGISTER_GS) return std::nullopt;
  if (memory.base == ZYDIS_REGISTER_RIP) return next() + memory.disp.value;
  return memory.base == ZYDIS_REGISTER_NONE ? std::optional<uint64_t>(memory.disp.value) : std::nullopt;
}

bool Instruction::reads(uint8_t number) const {
  return std::ranges::any_of(all_operands(), [&](const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      return is_part_of(operand.mem.base, number) || is_part_of(operand.mem.index, number);
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_part_of(operand.reg.value, number) &&
           (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
  });
}

bool Instruction::writes(uint8_t number) const {
  return std::ranges::any_of(all_operands(), [&](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_part_of(operand.reg.value, number) &&
           (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  });
}

/// The kernel refuses some instructions only once the file is mapped, and then silently. Many kernels, 6.12
/// among them, also mistake a VEX instruction's opcode for a legacy one: they emulate `vmovq` as a branch, or
/// fix up the address after `vcmpss` as if it were a return.
bool Instruction::can_be_probed() const {
  // The kernel single-steps a copy of the instruction, with signals deferred. These instructions would expose
  // the trap flag to the program, block with signals deferred, or abort a transaction.
  constexpr ZydisMnemonic unsteppable[] = {ZYDIS_MNEMONIC_SYSCALL, ZYDIS_MNEMONIC_SYSENTER,
                                           ZYDIS_MNEMONIC_PUSHF, ZYDIS_MNEMONIC_PUSHFQ,
                                           ZYDIS_MNEMONIC_XBEGIN};
  if (std::ranges::count(unsteppable, mnemonic) != 0) return false;
  // A single step ends after one repetition, and the probe would then be hit again.
  if ((attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0)
    return false;

  constexpr auto refused_prefixes = "\x26\x2e\x36\x3e\xf0"sv;
  constexpr auto refused_opcodes =
      "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x62\x6c\x6d\x6e\x6f\x82\x9a\xcc\xcd\xce\xcf"
      "\xd4\xd5\xd6\xe4\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1\xf4\xfa\xfb"sv;
  constexpr auto misread_opcodes = "\x90\x9d\xc2\xc3\xca\xcb\xe8\xe9\xeb\xff"sv;
  const auto is_among = [](uint8_t byte, std::string_view bytes) {
    return bytes.find(static_cast<char>(byte)) != std::string_view::npos;
  };
  for (const auto& prefix : std::span(raw.prefixes, raw.prefix_count)) {
    if (is_among(prefix.value, refused_prefixes)) return false;
    if (prefix.value == 0x66 && target()) return false;
  }
  if (encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
    return opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || !is_among(opcode, refused_opcodes);
  return encoding != ZYDIS_INSTRUCTION_ENCODING_XOP && !is_among(opcode, refused_opcodes) &&
         !is_among(opcode, misread_opcodes) && opcode >> 4 != 7;
}

}  // namespace weft::capture
