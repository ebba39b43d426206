#pragma once

#include "symbols/dwarf_entry.hpp"
#include "symbols/signature.hpp"

namespace weft::symbols::dwarf {

/// The name and type of a parameter, or of a function's result, with no location.
Parameter describe(Dwarf_Die entry);

}  // namespace weft::symbols::dwarf
