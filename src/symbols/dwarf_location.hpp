#pragma once

#include "symbols/dwarf_entry.hpp"
#include "symbols/signature.hpp"

namespace weft::symbols::dwarf {

/// Fills in where `parameter`, which `entry` describes, or each of its members first is in `function`, which
/// starts at `address`. A value that DWARF computes gets no location: that is a variable which has been
/// changed already, and not the argument.
void locate(Parameter& parameter, Dwarf_Die entry, Dwarf_Die function, uint64_t address);

}  // namespace weft::symbols::dwarf
