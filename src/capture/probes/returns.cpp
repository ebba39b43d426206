#include "capture/probes/returns.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>

#include "capture/stacks/code_file.hpp"

namespace weft::capture {
namespace {

using symbols::Function;

/// The function and what the compiler has moved out of its way.
std::vector<const Function*> parts_of(symbols::Binary& binary, const Function& function) {
  std::vector<const Function*> parts = {&function};
  const std::string cold = std::string(function.symbol) + ".cold";
  for (const Function& other : binary.functions().all()) {
    if (other.symbol.starts_with(cold)) parts.push_back(&other);
  }
  return parts;
}

/// No tail call is made while a function has more on the stack than its return address.
bool has_frame(CodeFile& file, uint64_t address) {
  const unwind::Rule rule = file.rule_at(address);
  return rule.step != unwind::Step::none && (rule.base != unwind::rsp || rule.offset > 8);
}

}  // namespace

std::optional<std::vector<uint64_t>> find_returns(symbols::Binary& binary, const Function& function) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  CodeFile tables(binary.file());
  const std::vector<const Function*> parts = parts_of(binary, function);
  std::vector<uint64_t> returns;
  for (const Function* part : parts) {
    const auto offset = binary.file().offset_of_address(part->address);
    if (!offset || *offset >= binary.file().bytes().size()) return std::nullopt;
    const std::string_view code = binary.file().bytes().substr(*offset, part->size);
    ZydisDecodedInstruction instruction;
    for (size_t position = 0; position < code.size(); position += instruction.length) {
      if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data() + position,
                                                      code.size() - position, &instruction))) {
        return std::nullopt;
      }
      const uint64_t address = part->address + position;
      const ZydisInstructionCategory category = instruction.meta.category;
      if (category == ZYDIS_CATEGORY_RET) returns.push_back(address);
      if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_COND_BR) continue;
      const uint64_t target = address + instruction.length + instruction.raw.imm[0].value.s;
      const auto holds_target = [&](const Function* other) { return target - other->address < other->size; };
      if (instruction.raw.imm[0].is_relative ? std::ranges::none_of(parts, holds_target)
                                             : !has_frame(tables, address))
        return std::nullopt;
    }
  }
  // Two probes on one instruction fire in no set order.
  if (std::ranges::find(returns, function.address) != returns.end()) return std::nullopt;
  return returns;
}

}  // namespace weft::capture
