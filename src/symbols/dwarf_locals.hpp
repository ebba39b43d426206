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

/// DWARF's CFA is the value of a register, plus an offset.
struct FrameRule {
  unsigned base;
  uint64_t offset;
};

/// By the file's .eh_frame. Empty where that has no rule, or one of another form.
std::optional<FrameRule> frame_rule_at(const ElfFile& file, uint64_t address);

namespace dwarf {

/// As DebugInfo::locals_at.
std::vector<Local> find_locals(Dwarf_Die function, uint64_t address, Dwarf* dwarf, const ElfFile& code_file);

}  // namespace dwarf
}  // namespace weft::symbols
