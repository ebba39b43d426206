#include "analysis/instructions/x86/data_flow.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "analysis/instructions/x86/byte_moves.hpp"

namespace weft::analysis::x86 {
namespace {

using Operation = Derivation::Operation;

bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

bool is_accessed(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN;
}

bool is_system_call(const Decoded& decoded) { return decoded.name == "syscall" || decoded.name == "int"; }

/// 1 for ah and its like.
uint64_t first_byte_of(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_AH &&
                 operand.reg.value <= ZYDIS_REGISTER_BH
             ? 1
             : 0;
}

/// Empty for a register that is not followed, such as a mask.
std::optional<Operand> operand_of(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return Operand{.constant = operand.imm.value.u};
  const Register where =
      operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(operand.reg.value) : in_memory;
  if (where == no_register) return std::nullopt;
  return Operand{.where = where,
                 .size = static_cast<uint8_t>(std::min(operand.size / 8, 8)),
                 .offset = first_byte_of(operand)};
}

Derivation constant_of(uint64_t number, const Operand& written) {
  return {.kind = Derivation::Kind::copy,
          .left = {.size = written.size, .constant = written.offset < 8 ? number >> 8 * written.offset : 0}};
}

Derivation address_of(const Instruction& instruction, const Decoded& decoded,
                      const ZydisDecodedOperand& operand) {
  const auto& memory = operand.mem;
  if (memory.type == ZYDIS_MEMOP_TYPE_VSIB || memory.segment == ZYDIS_REGISTER_FS ||
      memory.segment == ZYDIS_REGISTER_GS)
    return {};
  const auto width = static_cast<uint8_t>(decoded.info.address_width / 8);
  Derivation address = {.kind = Derivation::Kind::arithmetic,
                        .left = {.where = register_of(memory.base), .size = width},
                        .right = {.where = register_of(memory.index),
                                  .size = width,
                                  .scale = std::max<uint8_t>(memory.scale, 1)},
                        .displacement = static_cast<uint64_t>(memory.disp.value),
                        .width = width};
  if (memory.base == ZYDIS_REGISTER_RIP) address.displacement += instruction.ip + instruction.bytes.size();
  return address;
}

/// For the stack pointer, where the instruction does not name it.
Derivation derive_stack_move(const Instruction& instruction, const Decoded& decoded) {
  const bool goes_down = decoded.name.starts_with("push") || decoded.info.mnemonic == ZYDIS_MNEMONIC_CALL;
  if (!goes_down && !decoded.name.starts_with("pop") && decoded.info.mnemonic != ZYDIS_MNEMONIC_RET &&
      decoded.name != "leave")
    return {};
  const uint8_t size = instruction.pointer_bytes();
  return {.kind = Derivation::Kind::arithmetic,
          .left = {.where = decoded.name == "leave" ? rbp : rsp, .size = size},
          .displacement = goes_down ? 0 - uint64_t{size} : size,
          .width = size,
          .is_stack_move = true};
}

Derivation derive_arithmetic(const Decoded& decoded, const Operand& written) {
  static constexpr std::pair<std::string_view, Operation> operations[] = {
      {"add", Operation::add},         {"xadd", Operation::add},         {"inc", Operation::add},
      {"sub", Operation::subtract},    {"dec", Operation::subtract},     {"imul", Operation::multiply},
      {"neg", Operation::multiply},    {"and", Operation::and_},         {"or", Operation::or_},
      {"xor", Operation::xor_},        {"not", Operation::xor_},         {"shl", Operation::shift_left},
      {"shr", Operation::shift_right}, {"sar", Operation::shift_signed}, {"ror", Operation::rotate_right}};
  const std::string_view name = decoded.name;
  const auto* const known =
      std::ranges::find(operations, name, &std::pair<std::string_view, Operation>::first);
  const auto visible = decoded.visible();
  if (known == std::end(operations) || (name == "imul" && visible.size() == 1)) return {};
  const bool is_unary = visible.size() == 1;
  const std::optional<Operand> left = operand_of(visible[visible.size() == 3 ? 1 : 0]);
  const std::optional<Operand> right =
      is_unary ? Operand{.constant = name == "neg" || name == "not" ? UINT64_MAX : 1}
               : operand_of(visible.back());
  if (!left || !right) return {};
  // These are short ways to write a constant.
  if (right->is_constant() &&
      ((name == "and" && right->constant == 0) || (name == "or" && right->constant == UINT64_MAX)))
    return constant_of(right->constant >> (64 - visible[0].size), written);
  return {.kind = Derivation::Kind::arithmetic,
          .left = *left,
          .right = *right,
          .operation = known->second,
          .width = left->size};
}

/// As source_of_byte(), for any byte of the whole register.
ByteSource source_in_register(const Decoded& decoded, const ZydisDecodedOperand& target, uint64_t byte) {
  if (target.type != ZYDIS_OPERAND_TYPE_REGISTER) return source_of_byte(decoded, target, byte);
  const uint64_t size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, target.reg.value) / 8;
  byte -= first_byte_of(target);
  if (byte < size) return source_of_byte(decoded, target, byte);
  const bool clears_rest =
      size == 4 || (size >= 16 && decoded.info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY);
  return {clears_rest ? ByteSource::Kind::zero : ByteSource::Kind::kept};
}

Derivation derive_copy(const Decoded& decoded, const ZydisDecodedOperand& target, const Operand& written) {
  using Source = ByteSource::Kind;
  ByteSource sources[8];
  const std::span<ByteSource> all(sources, written.size);
  for (uint8_t index = 0; index < written.size; ++index)
    all[index] = source_in_register(decoded, target, written.offset + index);
  const auto count = [&](Source kind) {
    return static_cast<size_t>(std::ranges::count(all, kind, &ByteSource::kind));
  };
  if (count(Source::unknown) != 0) return {};
  if (count(Source::kept) == all.size()) return {.kind = Derivation::Kind::kept};
  const auto first = std::ranges::find(all, Source::operand, &ByteSource::kind);
  if (first == all.end()) return count(Source::zero) == all.size() ? constant_of(0, written) : Derivation();

  const std::optional<Operand> from = operand_of(*first->operand);
  if (!from) return {};
  Derivation copy = {
      .kind = Derivation::Kind::copy, .left = *from, .skipped = static_cast<uint8_t>(first - all.begin())};
  uint8_t& size = copy.left.size = 1;
  while (copy.skipped + size < written.size && first[size].operand == first->operand &&
         first[size].byte == first->byte + size)
    ++size;
  copy.left.offset += first->byte;
  copy.left.constant >>= 8 * (first->byte % 8);
  const size_t others = all.size() - size;
  copy.rest = copy.skipped == 0 && count(Source::zero) == others   ? Derivation::Rest::zero
              : copy.skipped == 0 && count(Source::sign) == others ? Derivation::Rest::sign
                                                                   : Derivation::Rest::other;
  return copy;
}

}  // namespace

Instruction instruction_in(const replay::Block& block, size_t position) {
  const size_t offset = std::accumulate(block.lengths.begin(),
                                        block.lengths.begin() + static_cast<ptrdiff_t>(position), size_t{0});
  return {std::span(block.bytes).subspan(offset, block.lengths[position]), block.address + offset,
          block.is_32_bit};
}

RegisterSet read_registers(const Instruction& instruction) {
  const Decoded decoded(instruction);
  RegisterSet read = 0;
  for (const ZydisDecodedOperand& operand : decoded.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      read |= set_of(register_of(operand.mem.base)) | set_of(register_of(operand.mem.index));
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0)
      read |= set_of(register_of(operand.reg.value));
  }
  return decoded.name == "nop" ? 0 : read & ~set_of(no_register);
}

RegisterSet written_registers(const Instruction& instruction) {
  const Decoded decoded(instruction);
  if (is_system_call(decoded)) return system_call_mark | set_of(rax) | set_of(rcx) | set_of(r11);
  if (decoded.name.find("xrstor") != std::string_view::npos || decoded.name == "zeroall")
    return RegisterSet{UINT32_MAX} << first_vector;
  RegisterSet written = 0;
  for (const ZydisDecodedOperand& operand : decoded.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand))
      written |= set_of(register_of(operand.reg.value));
  }
  return written & ~set_of(no_register);
}

Derivation derive(const Instruction& instruction, const Operand& written) {
  const Decoded decoded(instruction);
  if (is_system_call(decoded)) return {.kind = Derivation::Kind::system_call};
  const auto operands = decoded.operands();
  const auto target = std::ranges::find_if(operands, [&](const ZydisDecodedOperand& operand) {
    return is_written(operand) &&
           (operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(operand.reg.value) == written.where
                                                        : written.where == in_memory);
  });
  if (target == operands.end()) return {};
  if (written.where == rsp && target->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
    return derive_stack_move(instruction, decoded);
  if (decoded.info.mnemonic == ZYDIS_MNEMONIC_CALL)
    return constant_of(instruction.ip + instruction.bytes.size(), written);
  if (const Derivation copy = derive_copy(decoded, *target, written); copy.kind != Derivation::Kind::unknown)
    return copy;

  // Arithmetic on a part of a register leaves the rest as it was, which makes it no one operation.
  const uint64_t width = target->size / 8U;
  if (target != operands.begin() || first_byte_of(*target) != 0 ||
      (width < 4 && written.offset + written.size > width))
    return {};
  if (decoded.name == "lea") {
    Derivation address = address_of(instruction, decoded, operands[1]);
    address.width = address.left.size = address.right.size =
        std::min(address.width, static_cast<uint8_t>(width));
    return address;
  }
  if (decoded.info.meta.category != ZYDIS_CATEGORY_CMOV) return derive_arithmetic(decoded, written);
  if (written.offset >= width) return {};
  const auto part_of = [&](const ZydisDecodedOperand& operand) {
    return Operand{.where = operand_of(operand).value_or(Operand()).where,
                   .size = static_cast<uint8_t>(std::min<uint64_t>(written.size, width - written.offset)),
                   .offset = written.offset};
  };
  return {.kind = Derivation::Kind::choice, .left = part_of(operands[1]), .right = part_of(operands[0])};
}

std::vector<MemoryOperand> memory_operands(const Instruction& instruction) {
  const Decoded decoded(instruction);
  std::vector<MemoryOperand> found;
  for (const ZydisDecodedOperand& operand : decoded.operands()) {
    if (!is_accessed(operand) || decoded.name == "nop" || decoded.name.starts_with("prefetch")) continue;
    MemoryOperand& memory = found.emplace_back(
        MemoryOperand{address_of(instruction, decoded, operand), operand.size / 8U, is_written(operand)});
    const bool is_push = memory.is_write && operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                         memory.address.left.where == rsp;
    if (is_push) memory.address.displacement -= memory.size;
  }
  return found;
}

Use use_of(const Instruction& instruction) {
  const Decoded decoded(instruction);
  if (decoded.info.mnemonic == ZYDIS_MNEMONIC_RET)
    return {Use::Kind::return_, {.where = in_memory, .size = instruction.pointer_bytes()}};
  const bool is_division = decoded.name == "div" || decoded.name == "idiv";
  if (!is_division && decoded.info.mnemonic != ZYDIS_MNEMONIC_CALL && decoded.name != "jmp") return {};
  const std::optional<Operand> operand = operand_of(decoded.all[0]);
  if (!operand || operand->is_constant()) return {};
  return {is_division ? Use::Kind::division : Use::Kind::jump, *operand};
}

std::vector<Operand> tested_operands(const Instruction& instruction) {
  const Decoded decoded(instruction);
  std::vector<Operand> tested;
  for (const ZydisDecodedOperand& operand : decoded.visible()) {
    const std::optional<Operand> read = operand_of(operand);
    if (read && !read->is_constant() && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 &&
        (tested.empty() || tested[0].where != read->where))
      tested.push_back(*read);
  }
  return tested;
}

bool prepares_signal_return(const Instruction& instruction) {
  const Derivation number = derive(instruction, {.where = rax, .size = 4});
  const uint64_t loaded =
      number.kind == Derivation::Kind::copy && number.left.is_constant() ? number.left.constant : 0;
  return instruction.is_32_bit ? loaded == 119 || loaded == 173 : loaded == 15;
}

Register from_dwarf(unsigned number) {
  constexpr Register first[] = {rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp};
  if (number < std::size(first)) return first[number];
  if (number < 16) return static_cast<Register>(number);
  return number >= 17 && number < 33 ? static_cast<Register>(first_vector + number - 17) : no_register;
}

}  // namespace weft::analysis::x86
