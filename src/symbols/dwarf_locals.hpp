#pragma once

#include "symbols/dwarf_member.hpp"
#include "symbols/signature.hpp"

namespace weft::symbols {

/// A function's variable or parameter, at one instruction.
struct Local {
  std::string_view name;
  DataType type;
  /// In a register, in memory from Location::frame_address, or for a static variable at its `address`. It is
  /// `none` if the variable is anywhere else, or in pieces.
  Location location;
};

namespace dwarf {

/// As DebugInfo::locals_at.
std::vector<Local> find_locals(Dwarf_Die function, uint64_t address, Dwarf* dwarf, const ElfFile& code_file);

}  // namespace dwarf
}  // namespace weft::symbols
