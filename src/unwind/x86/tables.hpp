#pragma once

// A module's .eh_frame or .debug_frame. Nothing here allocates, locks or reads outside the regions that it is
// given.

#include "unwind/cursor.hpp"
#include "unwind/x86/rule.hpp"

namespace weft::unwind {

struct Tables {
  Region header;  ///< .eh_frame_hdr. Without it, `frames` is searched from its start.
  Region frames;  ///< .eh_frame, or with a header anything that holds it.
};

/// One function's FDE, with the fields of its CIE.
struct Fde {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t next_entry = 0;
  uint64_t code_factor = 0;
  int64_t data_factor = 0;
  uint8_t encoding = 0;
  bool is_signal = false;
  Cursor cie_program;
  Cursor program;
};

/// The address of .eh_frame, from .eh_frame_hdr.
uint64_t frames_address_in(const Region& header);

/// Reads the entry at `address`; false at the table's end. One that describes no code has begin == end.
bool read_fde(const Region& frames, uint64_t address, Fde& fde);

/// The same for .debug_frame, whose region must have the address 0.
bool read_debug_fde(const Region& frames, uint64_t address, Fde& fde);

/// The rule at an instruction, which must lie between the FDE's begin and end.
Rule rule_from(const Fde& fde, uint64_t address);

/// The same, after finding the FDE.
Rule find_rule(const Tables& tables, uint64_t address);

}  // namespace weft::unwind
