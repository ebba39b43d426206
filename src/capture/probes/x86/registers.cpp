#include "capture/probes/x86/registers.hpp"

#include <charconv>

#include "base/text.hpp"
#include "capture/probes/x86/instruction.hpp"

namespace weft::capture::x86 {
namespace {

std::optional<uint8_t> register_named(std::string_view name) {
  if (!take_prefix(name, "%")) return std::nullopt;
  for (int part = ZYDIS_REGISTER_AL; part <= ZYDIS_REGISTER_R15; ++part) {
    if (name == ZydisRegisterGetString(static_cast<ZydisRegister>(part)))
      return register_number(static_cast<ZydisRegister>(part));
  }
  return std::nullopt;
}

std::optional<int64_t> signed_number(std::string_view text) {
  const bool is_negative = take_prefix(text, "-");
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return static_cast<int64_t>(is_negative ? -value : value);
}

}  // namespace

std::string_view kernel_register_name(uint8_t number) {
  constexpr std::string_view names[] = {"%ax", "%dx", "%cx",  "%bx",  "%si",  "%di",  "%bp",  "%sp",
                                        "%r8", "%r9", "%r10", "%r11", "%r12", "%r13", "%r14", "%r15"};
  return number == flags_number ? "%flags" : names[number];
}

Location parse_usdt_operand(std::string_view operand) {
  if (take_prefix(operand, "$")) {
    const auto value = signed_number(operand);
    return value ? Location{Location::Kind::constant, 0, *value} : Location{};
  }
  if (const auto number = register_named(operand)) return {Location::Kind::in_register, *number};
  const std::string_view digits = take_until(operand, '(');
  const auto offset = digits.empty() ? 0 : signed_number(digits);
  const auto base = register_named(take_until(operand, ')'));
  return offset && base ? Location{Location::Kind::in_memory, *base, *offset} : Location{};
}

}  // namespace weft::capture::x86
