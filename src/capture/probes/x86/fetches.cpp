#include "capture/probes/x86/fetches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace weft::capture {
namespace {

using symbols::Parameter;
using symbols::Signature;
using Kind = Parameter::Kind;

constexpr std::array argument_registers = {"%di", "%si", "%dx", "%cx", "%r8", "%r9"};
constexpr size_t floating_registers = 8;
constexpr size_t max_arguments = 32;

/// The kernel's name for a register of any width; empty if it is not a general one.
std::string whole_register(std::string_view name) {
  if (!name.starts_with('%')) return {};
  name.remove_prefix(1);
  if (const auto number = leading_number(name.substr(std::min<size_t>(1, name.size())));
      number && name[0] == 'r') {
    return fmt::format("%r{}", *number);
  }
  if (name.size() == 3 && (name[0] == 'r' || name[0] == 'e')) name.remove_prefix(1);
  if (name.size() == 3 && name[2] == 'l') name.remove_suffix(1);
  if (name.size() == 2 && name[1] == 'l' && name[0] >= 'a' && name[0] <= 'd')
    return fmt::format("%{}x", name[0]);
  constexpr std::array<std::string_view, 8> known = {"ax", "bx", "cx", "dx", "si", "di", "bp", "sp"};
  return std::ranges::find(known, name) != known.end() ? fmt::format("%{}", name) : "";
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("-0123456789") == std::string_view::npos;
}

std::string place_of_operand(std::string_view operand) {
  if (operand.starts_with('$'))
    return is_number(operand.substr(1)) ? fmt::format("\\{}", operand.substr(1)) : "";
  if (!operand.ends_with(')')) return whole_register(operand);
  const std::string_view offset = take_until(operand, '(');
  const std::string base =
      operand.find(',') == std::string_view::npos ? whole_register(take_until(operand, ')')) : "";
  if (base.empty() || (!offset.empty() && !is_number(offset))) return {};
  return fmt::format("{}{}({})", offset.starts_with('-') ? "" : "+", offset.empty() ? "0" : offset, base);
}

/// Whether the caller passes the place for the result first. A small structure may go either way.
std::optional<bool> has_hidden_argument(const Signature& signature) {
  if (!signature.result || signature.result->kind != Kind::other) return false;
  return signature.result->size > 16 ? std::optional(true) : std::nullopt;
}

}  // namespace

std::vector<Fetch> entry_fetches(const std::optional<Signature>& signature) {
  const std::optional<bool> is_shifted = signature ? has_hidden_argument(*signature) : std::nullopt;
  const std::vector<Parameter> unknown(argument_registers.size(), {.kind = Kind::signed_integer});
  std::vector<Fetch> fetches;
  size_t integers = is_shifted.value_or(false) ? 1 : 0;
  size_t floats = 0;
  size_t stack_words = 0;
  size_t index = 0;
  for (Parameter parameter : is_shifted ? signature->parameters : unknown) {
    if (parameter.kind == Kind::other || index == max_arguments) break;
    if (parameter.name.empty()) parameter.name = fmt::format("arg{}", index);
    ++index;
    if (parameter.kind == Kind::floating) {
      if (floats++ >= floating_registers) ++stack_words;
    } else if (integers < argument_registers.size()) {
      fetches.push_back({std::move(parameter), argument_registers[integers++]});
    } else {
      fetches.push_back({std::move(parameter), fmt::format("+{}(%sp)", ++stack_words * 8)});
    }
  }
  return fetches;
}

std::vector<Fetch> return_fetches(const std::optional<Signature>& signature) {
  std::optional<Parameter> result = signature ? signature->result : Parameter{.kind = Kind::signed_integer};
  if (!result || result->kind == Kind::other || result->kind == Kind::floating) return {};
  result->name = "ret";
  return {{std::move(*result), "%ax"}};
}

std::vector<Fetch> usdt_fetches(std::string_view arguments, const std::optional<Signature>& signature) {
  std::vector<Fetch> fetches;
  for (arguments = trim(arguments); !arguments.empty() && fetches.size() < max_arguments;) {
    std::string_view operand = take_until(arguments, ' ');
    const std::string_view size =
        operand.find('@') != std::string_view::npos ? take_until(operand, '@') : "8";
    const bool is_signed = size.starts_with('-');
    const uint64_t bytes = leading_number(size.substr(is_signed ? 1 : 0)).value_or(0);
    Parameter parameter = {.kind = is_signed ? Kind::signed_integer : Kind::unsigned_integer,
                           .size = static_cast<uint8_t>(bytes)};
    if (signature && fetches.size() < signature->parameters.size())
      parameter = signature->parameters[fetches.size()];
    if (parameter.name.empty()) parameter.name = fmt::format("arg{}", fetches.size());
    const bool can_fetch = bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    fetches.push_back({std::move(parameter), can_fetch ? place_of_operand(operand) : ""});
  }
  return fetches;
}

}  // namespace weft::capture
