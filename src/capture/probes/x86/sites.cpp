#include "capture/probes/x86/sites.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <span>

#include "capture/stacks/code_file.hpp"

namespace weft::capture {
namespace {

using symbols::Function;
using namespace std::string_view_literals;

struct Instruction : ZydisDecodedInstruction {
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

std::optional<Instruction> decode_at(const symbols::Binary& binary, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const std::string_view code = binary.file().bytes_at(address);
  Instruction instruction;
  if (ZYAN_FAILED(
          ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, instruction.operands)))
    return std::nullopt;
  return instruction;
}

/// The kernel refuses some instructions only once the file is mapped, and then says nothing. Many kernels,
/// 6.12 among them, also take a vector instruction's opcode for that of an old one, and so skip `vmovq` as a
/// branch, or lose their place after `vcmpss` as after a return.
bool can_be_probed(const Instruction& instruction) {
  constexpr auto refused_prefixes = "\x26\x2e\x36\x3e\xf0"sv;
  constexpr auto refused_opcodes =
      "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x62\x6c\x6d\x6e\x6f\x82\x9a\xcc\xcd\xce\xcf"
      "\xd4\xd5\xd6\xe4\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1\xf4\xfa\xfb"sv;
  constexpr auto misread_opcodes = "\x90\x9d\xc2\xc3\xca\xcb\xe8\xe9\xeb\xff"sv;
  const auto is_among = [](uint8_t byte, std::string_view bytes) {
    return bytes.find(static_cast<char>(byte)) != std::string_view::npos;
  };
  for (const auto& prefix : std::span(instruction.raw.prefixes, instruction.raw.prefix_count)) {
    if (is_among(prefix.value, refused_prefixes)) return false;
  }
  const uint8_t opcode = instruction.opcode;
  if (instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
    return instruction.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || !is_among(opcode, refused_opcodes);
  return instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_XOP && !is_among(opcode, refused_opcodes) &&
         !is_among(opcode, misread_opcodes) && opcode >> 4 != 7;
}

/// Whether a probe after it sees the same call as one before it.
bool keeps_call(const Instruction& instruction) {
  constexpr ZydisRegister kept[] = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
                                    ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
                                    ZYDIS_REGISTER_RSP};
  return std::ranges::none_of(
      std::span(instruction.operands, instruction.operand_count), [&](const ZydisDecodedOperand& operand) {
        if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
            (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0)
          return false;
        const ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
        return operand.reg.value == ZYDIS_REGISTER_RIP || std::ranges::count(kept, whole) != 0;
      });
}

std::optional<uint64_t> find_entry(const symbols::Binary& binary, const Function& function) {
  for (uint64_t address = function.address; address - function.address < function.size;) {
    const std::optional<Instruction> instruction = decode_at(binary, address);
    if (instruction && can_be_probed(*instruction)) return address;
    if (!instruction || !keeps_call(*instruction)) break;
    address += instruction->length;
  }
  return std::nullopt;
}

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

FunctionSites find_sites(symbols::Binary& binary, const Function& function) {
  FunctionSites sites = {find_entry(binary, function)};
  CodeFile tables(binary.file());
  const std::vector<const Function*> parts = parts_of(binary, function);
  std::vector<uint64_t> returns;
  bool has_other_exit = false;
  for (const Function* part : parts) {
    for (uint64_t address = part->address, next = 0; address - part->address < part->size; address = next) {
      const std::optional<Instruction> instruction = decode_at(binary, address);
      if (!instruction) return sites;
      next = address + instruction->length;
      const ZydisInstructionCategory category = instruction->meta.category;
      if (category == ZYDIS_CATEGORY_RET) {
        returns.push_back(address);
        // Two probes on one instruction fire in no set order.
        has_other_exit |= address == sites.entry || !can_be_probed(*instruction);
      }
      if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_COND_BR) continue;
      if (instruction->raw.imm[0].is_relative == 0) {
        has_other_exit |= !has_frame(tables, address);
        continue;
      }
      const uint64_t target = next + instruction->raw.imm[0].value.s;
      const auto holds_target = [&](const Function* other) { return target - other->address < other->size; };
      has_other_exit |= std::ranges::none_of(parts, holds_target);
      sites.is_entry_repeated |= target >= function.address && target <= sites.entry;
    }
  }
  if (!has_other_exit) sites.returns = std::move(returns);
  return sites;
}

}  // namespace weft::capture
