#pragma once

#include <string>

#include "symbols/dwarf_entry.hpp"
#include "symbols/variable_table.hpp"

namespace weft::symbols::dwarf {

/// As DebugInfo::member_at, for the variables that one unit defines or declares.
std::optional<std::string> find_member(const Dwarf_Die& unit, const Variable& variable, uint64_t offset);

}  // namespace weft::symbols::dwarf
