#include "capture/probes/x86/copy_tracker.hpp"

#include <algorithm>

#include "unwind/x86/rule.hpp"

namespace weft::capture {

CopyTracker::Content CopyTracker::Content::part(int64_t skipped, uint32_t bytes) const {
  if (skipped == 0 && bytes == 8 && stack_offset) return *this;
  if (origin.kind == symbols::Location::Kind::none || skipped >= size) return {};
  return {{origin.kind, origin.base, origin.number + skipped},
          std::min(bytes, size - static_cast<uint32_t>(skipped))};
}

CopyTracker::CopyTracker(std::span<const uint8_t> argument_registers) {
  for (const uint8_t number : argument_registers)
    registers_[number] = {{symbols::Location::Kind::in_register, number}, 8};
  registers_[unwind::rsp].stack_offset = 0;
}

void CopyTracker::run(const Instruction& instruction) {
  const ZydisDecodedOperand* const operands = instruction.operands;
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
      return write(operands[0], read(operands[1]));
    case ZYDIS_MNEMONIC_LEA:
      return write(operands[0], {.stack_offset = slot_of(operands[1])});
    case ZYDIS_MNEMONIC_PUSH:
      // A prologue pushes only to save a caller's register or to make room, so the value is not tracked.
      if (auto& offset = registers_[unwind::rsp].stack_offset) *offset -= 8;
      return;
    case ZYDIS_MNEMONIC_CALL:
      // After a call, the compiler reads any other register only if it knows that the callee preserves it, as
      // mcount does.
      registers_[unwind::rax] = registers_[unwind::rdx] = {};
      return;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
      return write(operands[0], calculate(instruction));
    default:
      for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) write(operand, {});
      }
  }
}

CopyTracker::Content CopyTracker::load(int64_t offset, uint32_t size) const {
  const Content incoming = {{symbols::Location::Kind::in_memory, unwind::rsp, offset}, size};
  return stored_at(offset, size, latest).value_or(offset >= caller_offset ? incoming : Content{});
}

std::optional<CopyTracker::Content> CopyTracker::stored_at(int64_t offset, uint32_t size, Age age) const {
  std::optional<Content> found;
  for (const Store& store : stores_) {
    if (store.offset >= offset + size || offset >= store.offset + store.size) continue;
    found = offset >= store.offset ? store.content.part(offset - store.offset, size) : Content{};
    if (age == first) break;
  }
  return found;
}

std::optional<int64_t> CopyTracker::slot_of(const ZydisDecodedOperand& operand) const {
  const auto base =
      operand.mem.index == ZYDIS_REGISTER_NONE ? register_number(operand.mem.base) : std::nullopt;
  const auto offset = base ? registers_[*base].stack_offset : std::nullopt;
  return offset ? std::optional(*offset + operand.mem.disp.value) : std::nullopt;
}

CopyTracker::Content CopyTracker::read(const ZydisDecodedOperand& operand) const {
  const uint32_t size = operand.size / 8;
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    const auto number = register_number(operand.reg.value);
    return number ? registers_[*number].part(0, size) : Content{};
  }
  const auto slot = operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? slot_of(operand) : std::nullopt;
  return slot ? load(*slot, size) : Content{};
}

void CopyTracker::write(const ZydisDecodedOperand& operand, const Content& content) {
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    if (const auto slot = slot_of(operand)) stores_.push_back({*slot, operand.size / 8U, content});
  } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    const auto number =
        register_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value));
    if (!number) return;
    registers_[*number] = register_number(operand.reg.value) ? content : Content{};
    if (!first_written_[*number]) first_written_[*number] = registers_[*number];
  }
}

CopyTracker::Content CopyTracker::calculate(const Instruction& instruction) const {
  if (instruction.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return {};
  const int64_t amount = instruction.operands[1].imm.value.s;
  const Content old = read(instruction.operands[0]);
  const bool is_mask = instruction.mnemonic == ZYDIS_MNEMONIC_AND;
  // clang masks a boolean with 1.
  if (is_mask && amount == 1) return old.part(0, 1);
  if (!old.stack_offset) return {};
  // Aligning the stack pointer moves it by an unknown distance. Any offset that is far from the other slots
  // will do.
  if (is_mask) return {.stack_offset = *old.stack_offset - (int64_t{1} << 40)};
  return {.stack_offset =
              *old.stack_offset + (instruction.mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount)};
}

}  // namespace weft::capture
