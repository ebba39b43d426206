#pragma once

#include "unwind/cursor.hpp"
#include "unwind/x86/rule.hpp"

namespace weft::unwind {

/// base + offset, or `addend` plus the word there.
struct Term {
  enum Form : uint8_t { unknown, constant, sum, loaded };

  Form form = unknown;
  uint8_t base = 0;
  uint64_t offset = 0;
  uint64_t addend = 0;
};

/// Reduces a DWARF expression to a register plus an offset, as it is at one instruction. The expression that
/// linkers write for the PLT depends on the instruction's address, and reduces only when that is known.
Term simplify(Cursor expression, uint64_t instruction_address);

}  // namespace weft::unwind
