#include "itrace/x86/instruction.hpp"

#include <algorithm>
#include <utility>

#include "itrace/x86/decoder.hpp"

namespace weft::itrace::x86 {
namespace {

using Kind = Instruction::Kind;

constexpr uint16_t preserved_registers =
    bit_of(rbx) | bit_of(rbp) | bit_of(rsp) | bit_of(r12) | bit_of(r13) | bit_of(r14) | bit_of(r15);

Kind kind_of_transfer(const ZydisDecodedInstruction& decoded) {
  // Processors disagree on what an operand-size prefix does to a transfer, unless REX.W overrides it.
  const bool is_narrowed = (decoded.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) != 0 && decoded.raw.rex.W == 0;
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || is_narrowed) return Kind::special;
  const bool is_direct = decoded.raw.imm[0].is_relative != 0;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
      return is_direct ? Kind::jump : Kind::indirect_jump;
    case ZYDIS_MNEMONIC_CALL:
      return is_direct ? Kind::call : Kind::indirect_call;
    case ZYDIS_MNEMONIC_RET:
      return Kind::return_;
    default:
      if (decoded.meta.category != ZYDIS_CATEGORY_COND_BR || !is_direct) return Kind::special;
      if ((decoded.opcode & 0xfc) == 0xe0) return Kind::counted_branch;
      return decoded.mnemonic == ZYDIS_MNEMONIC_XBEGIN ? Kind::special : Kind::branch;
  }
}

Kind kind_of(const ZydisDecodedInstruction& decoded, Operands operands, bool is_32_bit) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
      return is_32_bit ? Kind::compat_system_call : Kind::system_call;
    case ZYDIS_MNEMONIC_SYSENTER:
      return Kind::compat_system_call;
    case ZYDIS_MNEMONIC_INT:
      return decoded.raw.imm[0].value.u == 0x80 ? Kind::compat_system_call : Kind::special;
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
      return Kind::pop_flags;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return Kind::special;
    default:
      break;
  }
  const auto is_instruction_pointer = [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_IP &&
           operand.reg.value <= ZYDIS_REGISTER_RIP;
  };
  const bool is_transfer =
      decoded.raw.imm[0].is_relative != 0 || std::ranges::any_of(operands, is_instruction_pointer);
  return is_transfer ? kind_of_transfer(decoded) : Kind::plain;
}

Instruction::StackChange stack_change_of(const ZydisDecodedInstruction& decoded, Operands operands) {
  using enum Instruction::StackChange;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE) return restores;
  const Operands visible = operands.first(decoded.operand_count_visible);
  const auto sets_pointer = [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand) &&
           general_bit(operand.reg.value) == bit_of(rsp);
  };
  if (std::ranges::none_of(visible, sets_pointer)) return none;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
      if (visible[1].type != ZYDIS_OPERAND_TYPE_REGISTER) return switches;
      if (general_bit(visible[1].reg.value) == bit_of(rcx)) return unwinds;
      return (general_bit(visible[1].reg.value) & preserved_registers) != 0 ? restores : switches;
    case ZYDIS_MNEMONIC_LEA:
      return general_bit(visible[1].mem.base) == bit_of(rsp) ? none : restores;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_XCHG:
      return switches;
    default:
      return none;
  }
}

bool extends_base(const ZydisDecodedInstruction& decoded) {
  switch (decoded.encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
      return decoded.raw.xop.B == 0;
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
      return decoded.raw.vex.size == 3 && decoded.raw.vex.B == 0;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
      return decoded.raw.evex.B == 0;
    default:
      return decoded.raw.rex.B != 0;
  }
}

void read_operands(const ZydisDecodedInstruction& decoded, Operands operands, Instruction& result) {
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) result.registers |= general_bit(operand.reg.value);
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    for (const ZydisRegister name : {operand.mem.base, operand.mem.index})
      result.registers |= general_bit(name);
    result.writes_memory = result.writes_memory || is_written(operand);
    if (operand.mem.base == ZYDIS_REGISTER_EIP) result.kind = Kind::special;
    if (operand.mem.base != ZYDIS_REGISTER_RIP) continue;
    result.is_rip_relative = true;
    result.extends_base = extends_base(decoded);
    result.target = result.end() + operand.mem.disp.value;
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && result.is_rip_relative) {
    result.constant = result.target;
    result.is_address_load = decoded.operand_width == 64;
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && decoded.raw.imm[0].size >= 32) {
    result.constant = decoded.raw.imm[0].value.u;
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && result.writes_memory &&
             decoded.operand_width == decoded.stack_width &&
             operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    result.stored = general_register(operands[1].reg.value);
  }
}

}  // namespace

Instruction decode(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit) {
  Instruction result = {.address = address};
  result.length = static_cast<uint8_t>(std::min(bytes.size(), max_instruction_bytes));
  std::ranges::copy(bytes.first(result.length), result.storage.begin());

  Decoded whole;
  if (!whole.decode(result.bytes(), is_32_bit)) return result;
  const ZydisDecodedInstruction& decoded = whole.instruction;
  const Operands operands = whole.operands();
  result.length = decoded.length;
  result.kind = kind_of(decoded, operands, is_32_bit);
  result.stack_change = stack_change_of(decoded, operands);
  result.opcode = decoded.opcode;
  result.prefix_count = decoded.raw.prefix_count;
  result.modrm_offset = decoded.raw.modrm.offset;
  if ((decoded.attributes & ZYDIS_ATTRIB_HAS_REX) != 0) result.rex = bytes[decoded.raw.rex.offset];
  if (decoded.raw.imm[0].is_relative != 0) {
    result.target = (result.end() + decoded.raw.imm[0].value.u) & (is_32_bit ? UINT32_MAX : UINT64_MAX);
  }
  if (result.kind == Kind::return_) result.popped_bytes = static_cast<uint16_t>(decoded.raw.imm[0].value.u);
  result.is_repeated =
      (decoded.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0;
  result.pushes_flags = decoded.mnemonic == ZYDIS_MNEMONIC_PUSHF ||
                        decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFD ||
                        decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
  result.reads_clock = decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC || decoded.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
  read_operands(decoded, operands, result);
  return result;
}

replay::Ending Instruction::ending() const {
  switch (kind) {
    case Kind::jump:
      return replay::Ending::jump;
    case Kind::branch:
    case Kind::counted_branch:
      return replay::Ending::branch;
    case Kind::call:
      // A call of the next instruction is a way to read the instruction pointer.
      return target == end() ? replay::Ending::jump : replay::Ending::call;
    case Kind::indirect_call:
      return replay::Ending::call;
    case Kind::indirect_jump:
      return replay::Ending::indirect_jump;
    case Kind::return_:
      return replay::Ending::return_;
    default:
      return replay::Ending::none;
  }
}

Transfer StackSwitchDetector::transfer_of(const Instruction& instruction) {
  using enum Instruction::StackChange;
  if (instruction.stack_change != none) change_ = instruction.stack_change;
  const replay::Ending ending = instruction.ending();
  if (ending == replay::Ending::none || ending == replay::Ending::jump) return Transfer::direct;
  const Instruction::StackChange change = std::exchange(change_, none);
  if (!instruction.is_indirect()) return Transfer::direct;
  if (change < switches || ending == replay::Ending::call) return Transfer::indirect;
  return ending == replay::Ending::return_ && change != unwinds ? Transfer::switched_by_return
                                                                : Transfer::switched_by_jump;
}

}  // namespace weft::itrace::x86
