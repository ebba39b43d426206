#pragma once

// Finds a function's instructions by following its jumps from its entry. A breakpoint on anything else, such
// as a table between instructions, would corrupt the program. So bytes that no jump leads to count as code
// only on other evidence: a jump table, an exception table or a line table.

#include <set>

#include "capture/probes/x86/sites.hpp"

namespace weft::capture {

/// An instruction by which a call can leave a function, or get back to its start.
struct Exit {
  enum Kind : uint8_t { returns, jumps, jumps_indirectly };

  uint64_t address;
  Kind kind;
  std::optional<Condition> condition;
  uint64_t target = 0;  ///< Of a direct jump.
  /// For an indirect jump, the location of its target or of its jump table. None if the jump always leaves
  /// the function.
  symbols::Location pointer;
  /// Whether it lies in code that other functions may run too.
  bool is_shared = false;
};

struct ControlFlow {
  uint64_t start = 0;
  std::optional<uint64_t> begin_site;  ///< As find_begin_site.
  std::vector<AddressRange> parts;
  std::vector<AddressRange> jump_tables;
  std::map<uint64_t, uint8_t> instructions;  ///< The address and length of each.
  std::set<uint64_t> labels;                 ///< The targets of jumps, and landing pads.
  std::vector<Exit> exits;
  /// Whether it may have an exit that was not found, or that cannot be probed.
  bool misses_exits = false;
  /// Whether it has bytes, other than padding, that are not known to be instructions.
  bool has_unknown_bytes = false;

  /// Whether a jump to `address` leads to the begin site.
  bool starts_at(uint64_t address) const { return address >= start && address <= begin_site.value_or(start); }
};

ControlFlow find_control_flow(CodeMap& code, uint64_t start);

}  // namespace weft::capture
