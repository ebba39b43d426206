#pragma once

#include <map>
#include <memory>

#include <weft/schema.hpp>

#include "formats/ftrace/kernel_symbols.hpp"
#include "reader/stacks/mappings.hpp"
#include "symbols/jit_map.hpp"

namespace weft::reader {

/// What one of weft's traces keeps beside its events for naming stacks. The files may still be growing.
class SideFiles {
 public:
  /// The user's `symbol_folders` may have the names of code made at run time, if the trace has not.
  SideFiles(const TraceInfo& trace, std::vector<std::string> symbol_folders);

  const std::string& folder() const { return folder_; }
  /// Reads what has been added since the last call.
  void refresh();

  Mappings& mappings() { return mappings_; }
  // What these return lives as long as this; null if there is none.
  const ftrace::KernelSymbols::Symbol* kernel_symbol(uint64_t address) const;
  const symbols::JitMap::Symbol* jit_symbol(uint64_t pid, uint64_t address);

 private:
  /// The whole lines that are new.
  std::string read_more(const std::string& name);

  std::string folder_;
  std::vector<std::string> symbol_folders_;
  std::map<std::string, std::string> unread_;  ///< A trace.dat holds its files itself.
  std::map<std::string, uint64_t> read_sizes_;
  Mappings mappings_;
  /// Each part has the symbols of the addresses that were new then, and the symbols that end those.
  std::vector<std::unique_ptr<ftrace::KernelSymbols>> kernel_parts_;
  std::map<uint64_t, symbols::JitMap> jit_maps_;
};

}  // namespace weft::reader
