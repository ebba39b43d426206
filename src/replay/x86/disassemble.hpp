#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace weft::replay::x86 {

struct Disassembly {
  std::string text;                ///< In Intel's syntax, or "(unknown)".
  std::optional<uint64_t> target;  ///< Of a direct call or jump.
};

Disassembly disassemble(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit);

}  // namespace weft::replay::x86
