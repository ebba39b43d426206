#include "capture/probes/x86/conventions.hpp"

namespace weft::capture {
namespace {

using symbols::Location;
using symbols::Parameter;
using Language = CodeMap::Language;
using enum unwind::Register;

constexpr uint8_t c_registers[] = {rdi, rsi, rdx, rcx, r8, r9};
constexpr uint8_t go_registers[] = {rax, rbx, rcx, rdi, rsi, r8, r9, r10, r11};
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

/// Each value goes wholly into registers, or else on the stack, for which it gets no location here.
void place_in_go_registers(std::vector<Parameter>& values) {
  UsedRegisters used;
  for (Parameter& value : values) {
    // In a Go function, a signature's `string` means Go's pointer and length.
    if (value.kind == Parameter::Kind::text) {
      value.kind = Parameter::Kind::counted_text;
      value.members = {{.kind = Parameter::Kind::pointer}, {.kind = Parameter::Kind::signed_integer}};
    }
    Parameter placed = value;
    UsedRegisters with_value = used;
    if (!take_go_registers(placed, with_value)) continue;
    value = std::move(placed);
    used = with_value;
  }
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
  if (language == Language::go) return place_in_go_registers(parameters);
  if (language == Language::go_on_stack) return;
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

void place_results(std::vector<Parameter>& results, Language language) {
  if (language == Language::go) return place_in_go_registers(results);
  if (language == Language::other && results.size() == 1 && !results[0].has_members())
    results[0].location = {Location::Kind::in_register, rax};
}

}  // namespace weft::capture
