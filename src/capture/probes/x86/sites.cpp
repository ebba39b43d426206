#include "capture/probes/x86/sites.hpp"

#include <algorithm>

#include "capture/probes/x86/conventions.hpp"

namespace weft::capture {
namespace {

/// Whether the instruction leaves the arguments and the stack pointer unchanged.
bool preserves_arguments(const Instruction& instruction, CodeMap::Language language) {
  const auto is_written = [&](uint8_t number) { return instruction.writes(number); };
  return !is_written(unwind::rsp) && std::ranges::none_of(argument_registers(language), is_written);
}

/// Whether the code at `address` makes a call and then jumps to the function's entry, as Go's call of
/// morestack does.
bool grows_stack(const CodeMap& code, uint64_t address, uint64_t function) {
  bool has_called = false;
  for (int count = 0; count < 64; ++count) {
    const auto instruction = code.decode(address);
    if (!instruction) break;
    if (!instruction->falls_through()) return has_called && instruction->target() == function;
    has_called |= instruction->is_call();
    address = instruction->next();
  }
  return false;
}

uint64_t after_stack_check(const CodeMap& code, uint64_t function, CodeMap::Language language) {
  uint64_t after = function;
  for (auto instruction = code.decode(function);
       instruction && instruction->falls_through() && preserves_arguments(*instruction, language);
       instruction = code.decode(instruction->next())) {
    if (!instruction->is_conditional_jump()) continue;
    if (!grows_stack(code, *instruction->target(), function)) break;
    after = instruction->next();
  }
  return after;
}

bool is_top_of_stack(const ZydisDecodedOperand& operand, int64_t offset) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RSP &&
         operand.mem.index == ZYDIS_REGISTER_NONE && operand.mem.disp.value == offset;
}

}  // namespace

std::optional<uint64_t> find_begin_site(const CodeMap& code, uint64_t address) {
  const CodeMap::Language language = code.language_at(address);
  const AddressRange function = code.part_at(address).value_or(AddressRange{});
  if (language != CodeMap::Language::other) address = after_stack_check(code, address, language);
  while (function.holds(address)) {
    const std::optional<Instruction> instruction = code.decode(address);
    if (instruction && instruction->can_be_probed()) return address;
    if (!instruction || !preserves_arguments(*instruction, language) ||
        instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
      break;
    address = instruction->next();
  }
  return std::nullopt;
}

/// A thunk calls code that drops or replaces the new return address, and then returns.
std::optional<Thunk> thunk_at(const CodeMap& code, uint64_t address) {
  const auto call = code.decode(address);
  const auto change = call && call->is_call() && call->target() ? code.decode(*call->target()) : std::nullopt;
  const auto last = change ? code.decode(change->next()) : std::nullopt;
  if (!last || !last->is_return()) return std::nullopt;
  const ZydisDecodedOperand* const operands = change->operands;
  if (change->mnemonic == ZYDIS_MNEMONIC_LEA && operands[0].reg.value == ZYDIS_REGISTER_RSP &&
      is_top_of_stack(operands[1], 8))
    return Thunk{{}, last->next()};
  if (change->mnemonic == ZYDIS_MNEMONIC_MOV && is_top_of_stack(operands[0], 0) &&
      operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
    return Thunk{register_number(operands[1].reg.value), last->next()};
  return std::nullopt;
}

bool Condition::holds(uint64_t flags, uint64_t rcx) const {
  const bool carry = (flags & ZYDIS_CPUFLAG_CF) != 0;
  const bool parity = (flags & ZYDIS_CPUFLAG_PF) != 0;
  const bool zero = (flags & ZYDIS_CPUFLAG_ZF) != 0;
  const bool sign = (flags & ZYDIS_CPUFLAG_SF) != 0;
  const bool overflow = (flags & ZYDIS_CPUFLAG_OF) != 0;
  if (opcode_ >> 4 == 0xe) {
    const uint64_t count = is_narrow_ ? rcx & UINT32_MAX : rcx;
    // loopne, loope, loop and jrcxz.
    const bool tests[] = {count != 1 && !zero, count != 1 && zero, count != 1, count == 0};
    return tests[opcode_ & 3];
  }
  // The opcode's lowest bit negates the test that the next three choose.
  const bool tests[] = {
      overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow};
  return tests[(opcode_ & 0xf) >> 1] != ((opcode_ & 1) != 0);
}

}  // namespace weft::capture
