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

/// What a DWARF expression comes to at one instruction. Knowing the instruction is what makes a plain sum of
/// the expression that linkers write for the PLT.
Term simplify(Cursor expression, uint64_t instruction_address);

}  // namespace weft::unwind
