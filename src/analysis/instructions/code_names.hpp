#pragma once

#include <map>

#include "analysis/instructions/x86/data_flow.hpp"
#include "reader/stacks/module.hpp"
#include "replay/code.hpp"
#include "symbols/dwarf_locals.hpp"

namespace weft::analysis {

inline bool is_system_library(std::string_view path) {
  return path.starts_with("/usr/lib") || path.starts_with("/lib");
}

/// Names for the addresses of an instruction log, from its modules' files if those have not changed.
class CodeNames {
 public:
  CodeNames(const replay::Code& code, SymbolOptions options);

  /// More than one where functions were inlined. `address` is 0 if it is not known. The frames' text lives as
  /// long as this.
  std::vector<Frame> frames_at(replay::FunctionId function, uint64_t address, bool is_return_address);
  /// Null if its file is not to be had.
  symbols::Binary* binary_of(uint32_t module);

  /// Of some modules of one process, the only one that can have a variable at that address.
  std::optional<uint32_t> module_below(const std::set<uint32_t>& modules, uint64_t address) const;
  /// The global or static variable of a module that has some bytes, down to its member:
  /// "cache.slots[3].next". Types are looked for where `code_addresses` are. Empty for none.
  std::string global_at(uint32_t module, uint64_t address, uint64_t size,
                        std::span<const uint64_t> code_addresses);
  /// The variables in scope at an instruction, innermost last.
  const std::vector<symbols::Local>& locals_at(uint32_t module, uint64_t ip);
  /// As global_at(), for those. `offset` counts from DWARF's CFA.
  std::string local_at(uint32_t module, uint64_t ip, uint64_t offset, uint64_t size);
  /// What to add to the address that an instruction reaches, to get DWARF's CFA. Empty unless it has one
  /// operand in memory, at a fixed place in its function's frame.
  std::optional<uint64_t> distance_to_frame(uint32_t module, const x86::Instruction& instruction);

 private:
  reader::Module* module_at(uint32_t index);

  const replay::Code& code_;
  SymbolOptions options_;
  std::map<std::pair<std::string, std::string>, reader::Module> files_;
  std::map<uint32_t, reader::Module*> modules_;
  std::map<std::pair<uint32_t, uint64_t>, std::vector<symbols::Local>> locals_;
};

}  // namespace weft::analysis
