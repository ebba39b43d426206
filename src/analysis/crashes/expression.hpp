#pragma once

// Finds what "0x4040a0" or "table[3].next->name" means at a point of a history.

#include "analysis/crashes/places.hpp"
#include "analysis/crashes/trail.hpp"

namespace weft::analysis::crashes {

/// Memory, or a register.
struct Target {
  uint64_t address = 0;
  uint64_t size = 8;
  x86::Register in_register = x86::no_register;
  Point point;  ///< Where the register has it.
};

/// Local variables are those of the stack at `point`. Pointers have the values that they had at `moment`,
/// which is as Load::point. Throws Error.
Target find_target(Searcher& searcher, Places& places, Point point, std::optional<Point> moment,
                   std::string_view text);

}  // namespace weft::analysis::crashes
