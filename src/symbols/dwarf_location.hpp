#pragma once

#include "symbols/dwarf_entry.hpp"
#include "symbols/signature.hpp"

namespace weft::symbols::dwarf {

/// Sets the location of `parameter`, or of each of its members, to the first that DWARF gives in `function`,
/// which starts at `address`. `entry` is the parameter's DIE. A value that DWARF computes from an expression
/// gets no location, since that is a variable which has already been changed, and not the argument.
void locate(Parameter& parameter, Dwarf_Die entry, Dwarf_Die function, uint64_t address);

}  // namespace weft::symbols::dwarf
