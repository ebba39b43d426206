#include "capture/probes/x86/conventions.hpp"

#include <algorithm>
#include <bit>

namespace weft::capture {
namespace {

using symbols::Location;
using symbols::Parameter;
using Language = CodeMap::Language;
using enum unwind::Register;

constexpr uint8_t c_registers[] = {rdi, rsi, rdx, rcx, r8, r9};
constexpr uint8_t go_registers[] = {rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11};
constexpr uint64_t return_address_bytes = 8;
constexpr size_t c_floating_registers = 8;
constexpr size_t go_floating_registers = 15;

struct UsedRegisters {
  size_t general = 0;
  size_t floating = 0;
};

/// False if the value does not fit.
bool take_go_registers(Parameter& value, UsedRegisters& used) {
  for (Parameter& member : value.members) {
    if (!take_go_registers(member, used)) return false;
  }
  if (value.has_members()) return true;
  if (value.kind == Parameter::Kind::floating) return used.floating++ < go_floating_registers;
  if (value.kind == Parameter::Kind::other || used.general == std::size(go_registers)) return false;
  value.location = {Location::Kind::in_register, go_registers[used.general++]};
  return true;
}

/// The layout of an array's elements is not known, so its size stands for theirs.
uint64_t go_alignment(const Parameter& value) {
  uint64_t alignment = value.has_members() ? 1 : uint64_t{1} << std::countr_zero(value.size | 8U);
  for (const Parameter& member : value.members) alignment = std::max(alignment, go_alignment(member));
  return alignment;
}

uint64_t round_up_to(uint64_t bytes, uint64_t alignment) { return (bytes + alignment - 1) & -alignment; }

void place_on_stack(Parameter& value, uint64_t offset) {
  if (!value.has_members()) value.location = {Location::Kind::in_memory, rsp, static_cast<int64_t>(offset)};
  for (Parameter& member : value.members) place_on_stack(member, offset + member.offset);
}

/// A Go caller makes room on its stack for the values that get no registers, and for the callee to spill the
/// arguments that do.
struct GoStackBytes {
  uint64_t passed = 0, spilled = 0;
};

/// Each value goes wholly into registers, or else on the stack. There it gets a location if `places_stack`.
GoStackBytes place_go_values(std::vector<Parameter>& values, bool places_stack) {
  UsedRegisters used;
  GoStackBytes stack;
  for (Parameter& value : values) {
    // In a Go function, a signature's `string` means Go's pointer and length.
    if (value.kind == Parameter::Kind::text) {
      value.kind = Parameter::Kind::counted_text;
      value.size = 16;
      value.members = {{.kind = Parameter::Kind::pointer},
                       {.kind = Parameter::Kind::signed_integer, .offset = 8}};
    }
    Parameter placed = value;
    UsedRegisters with_value = used;
    const bool has_registers = take_go_registers(placed, with_value);
    uint64_t& bytes = has_registers ? stack.spilled : stack.passed;
    const uint64_t offset = round_up_to(bytes, go_alignment(value));
    bytes = offset + value.size;
    if (has_registers) {
      value = std::move(placed);
      used = with_value;
    } else if (places_stack) {
      place_on_stack(value, return_address_bytes + offset);
    }
  }
  return {round_up_to(stack.passed, 8), round_up_to(stack.spilled, 8)};
}

bool has_same_places(const Parameter& described, const Parameter& placed) {
  const Location &given = described.location, &expected = placed.location;
  return (given.kind == Location::Kind::none || described.kind == Parameter::Kind::floating ||
          (given.kind == expected.kind && given.base == expected.base && given.number == expected.number)) &&
         std::ranges::equal(described.members, placed.members, has_same_places);
}

}  // namespace

std::span<const uint8_t> argument_registers(Language language) {
  if (language == Language::go_on_stack) return {};
  return language == Language::go ? std::span<const uint8_t>(go_registers) : c_registers;
}

symbols::Signature unknown_signature() {
  const Parameter word = {.kind = Parameter::Kind::signed_integer};
  return {std::vector(std::size(c_registers), word), {word}};
}

void place_arguments(std::vector<Parameter>& parameters, Language language) {
  if (language == Language::go) place_go_values(parameters, true);
  if (language != Language::other) return;
  UsedRegisters used;
  int64_t stack_bytes = 0;
  for (Parameter& parameter : parameters) {
    if (parameter.kind == Parameter::Kind::floating) {
      if (used.floating++ >= c_floating_registers) stack_bytes += 8;
    } else if (used.general < std::size(c_registers)) {
      parameter.location = {Location::Kind::in_register, c_registers[used.general++]};
    } else {
      parameter.location = {Location::Kind::in_memory, rsp, stack_bytes += 8};
    }
  }
}

void complete_go_arguments(symbols::Signature& signature, uint64_t argument_bytes) {
  std::vector<Parameter> placed = signature.parameters, results = signature.results;
  const GoStackBytes stack = place_go_values(placed, true);
  if (stack.passed + place_go_values(results, false).passed + stack.spilled == argument_bytes &&
      std::ranges::equal(signature.parameters, placed, has_same_places))
    signature.parameters = std::move(placed);
}

void place_results(std::vector<Parameter>& results, Language language) {
  if (language == Language::go) place_go_values(results, false);
  if (language == Language::other && results.size() == 1 && !results[0].has_members())
    results[0].location = {Location::Kind::in_register, rax};
}

}  // namespace weft::capture
