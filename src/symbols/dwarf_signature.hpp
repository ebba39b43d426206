#pragma once

#include "symbols/dwarf_entry.hpp"
#include "symbols/signature.hpp"

namespace weft::symbols::dwarf {

/// The signature of the function that starts at `address`. Nothing if the compiler did not describe
/// parameters, as with -g1.
std::optional<Signature> read_signature(Dwarf_Die function, uint64_t address);

}  // namespace weft::symbols::dwarf
