#include "itrace/x86/instruction.hpp"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "itrace/x86/decoder.hpp"

namespace weft::itrace::x86 {
namespace {

using Kind = Instruction::Kind;

constexpr uint16_t preserved_registers =
    bit_of(rbx) | bit_of(rbp) | bit_of(rsp) | bit_of(r12) | bit_of(r13) | bit_of(r14) | bit_of(r15);

/// What instructions have in common if they differ only in their displacements and immediates.
struct Form {
  Instruction instruction;
  uint8_t displacement_offset = 0;
  uint8_t immediate_offset = 0;
  uint8_t immediate_bytes = 0;
  bool is_immediate_signed = false;
  bool is_immediate_relative = false;
  enum class Constant : uint8_t { none, target, immediate } constant = Constant::none;
};

/// The forms that have been decoded, in a trie of the bytes that decide them. Zydis takes longer over an
/// instruction than all the rest of its translation, and a program has few forms.
class FormCache {
 public:
  const Form* find(std::span<const uint8_t> bytes) const {
    uint16_t next = 0;
    for (const uint8_t byte : bytes) {
      next = nodes_[next][byte];
      if (next == 0) break;
      if (next < first_form) continue;
      const Form& form = forms_[next - first_form];
      return form.instruction.length <= bytes.size() ? &form : nullptr;
    }
    return nullptr;
  }

  void add(std::span<const uint8_t> key, const Form& form) {
    if (nodes_.size() + key.size() >= first_form || forms_.size() >= first_form) return;
    uint16_t node = 0;
    for (const uint8_t byte : key.first(key.size() - 1)) {
      if (nodes_[node][byte] == 0) {
        nodes_[node][byte] = static_cast<uint16_t>(nodes_.size());
        nodes_.emplace_back();
      }
      node = nodes_[node][byte];
      if (node >= first_form) return;
    }
    nodes_[node][key.back()] = static_cast<uint16_t>(first_form + forms_.size());
    forms_.push_back(form);
  }

 private:
  /// A node's entry is 0, the number of another node, or this plus the number of a form.
  static constexpr size_t first_form = 1 << 15;

  std::deque<std::array<uint16_t, 256>> nodes_{1};
  std::vector<Form> forms_;
};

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

void read_operands(const ZydisDecodedInstruction& decoded, Operands operands, Form& form) {
  Instruction& result = form.instruction;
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
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && result.is_rip_relative) {
    form.constant = Form::Constant::target;
    result.is_address_load = decoded.operand_width == 64;
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && decoded.raw.imm[0].size >= 32) {
    form.constant = Form::Constant::immediate;
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && result.writes_memory &&
             decoded.operand_width == decoded.stack_width &&
             operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    result.stored = general_register(operands[1].reg.value);
  }
}

Form form_of(const Decoded& whole, std::span<const uint8_t> bytes, bool is_32_bit) {
  const ZydisDecodedInstruction& decoded = whole.instruction;
  const Operands operands = whole.operands();
  const auto& immediate = decoded.raw.imm[0];
  Form form = {.displacement_offset = decoded.raw.disp.offset,
               .immediate_offset = immediate.offset,
               .immediate_bytes = static_cast<uint8_t>(immediate.size / 8),
               .is_immediate_signed = immediate.is_signed != 0,
               .is_immediate_relative = immediate.is_relative != 0};
  Instruction& result = form.instruction;
  result.length = decoded.length;
  result.kind = kind_of(decoded, operands, is_32_bit);
  result.stack_change = stack_change_of(decoded, operands);
  result.opcode = decoded.opcode;
  result.prefix_count = decoded.raw.prefix_count;
  result.modrm_offset = decoded.raw.modrm.offset;
  if ((decoded.attributes & ZYDIS_ATTRIB_HAS_REX) != 0) result.rex = bytes[decoded.raw.rex.offset];
  result.is_repeated =
      (decoded.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0;
  result.pushes_flags = decoded.mnemonic == ZYDIS_MNEMONIC_PUSHF ||
                        decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFD ||
                        decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
  result.reads_clock = decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC || decoded.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
  read_operands(decoded, operands, form);
  return form;
}

uint64_t read_number(std::span<const uint8_t> bytes, bool is_signed) {
  uint64_t value = is_signed && !bytes.empty() && bytes.back() >= 0x80 ? UINT64_MAX : 0;
  for (size_t index = bytes.size(); index-- != 0;) value = value << 8 | bytes[index];
  return value;
}

Instruction instruction_of(const Form& form, std::span<const uint8_t> bytes, uint64_t address,
                           bool is_32_bit) {
  Instruction result = form.instruction;
  result.address = address;
  std::ranges::copy(bytes, result.storage.begin());
  const uint64_t immediate =
      read_number(bytes.subspan(form.immediate_offset, form.immediate_bytes), form.is_immediate_signed);
  if (form.is_immediate_relative)
    result.target = (result.end() + immediate) & (is_32_bit ? UINT32_MAX : UINT64_MAX);
  if (result.is_rip_relative)
    result.target = result.end() + read_number(bytes.subspan(form.displacement_offset, 4), true);
  if (result.kind == Kind::return_) result.popped_bytes = static_cast<uint16_t>(immediate);
  if (form.constant != Form::Constant::none)
    result.constant = form.constant == Form::Constant::target ? result.target : immediate;
  return result;
}

}  // namespace

Instruction decode(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit) {
  thread_local FormCache cache;
  bytes = bytes.first(std::min(bytes.size(), max_instruction_bytes));
  if (const Form* const known = is_32_bit ? nullptr : cache.find(bytes))
    return instruction_of(*known, bytes, address, is_32_bit);

  Decoded whole;
  if (!whole.decode(bytes, is_32_bit)) {
    Form unknown;
    unknown.instruction.length = static_cast<uint8_t>(bytes.size());
    return instruction_of(unknown, bytes, address, is_32_bit);
  }
  const Form form = form_of(whole, bytes, is_32_bit);
  const ZydisDecodedInstruction& decoded = whole.instruction;
  // The kind of an `int` depends on its immediate, and other encodings can have a register or an opcode
  // there.
  if (!is_32_bit && decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
      decoded.mnemonic != ZYDIS_MNEMONIC_INT) {
    const size_t key_bytes = decoded.raw.disp.size != 0  ? form.displacement_offset
                             : form.immediate_bytes != 0 ? form.immediate_offset
                                                         : decoded.length;
    cache.add(bytes.first(key_bytes), form);
  }
  return instruction_of(form, bytes, address, is_32_bit);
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
