#pragma once

#include <map>
#include <memory>

#include "formats/ftrace/kernel_symbols.hpp"
#include "model/code_source.hpp"
#include "model/mappings.hpp"
#include "symbols/jit_map.hpp"

namespace weft::reader {

/// What one trace knows about the code in its stacks, indexed by address.
class TraceCode {
 public:
  /// The user's `symbol_folders` are searched for the names of JIT code that the trace lacks.
  TraceCode(std::unique_ptr<model::CodeSource> source, std::vector<std::string> symbol_folders)
      : source_(std::move(source)), symbol_folders_(std::move(symbol_folders)) {
    source_->search_in(symbol_folders_);
  }

  /// Takes in what the trace has gained since the last call.
  void refresh();

  model::CodeSource& source() { return *source_; }
  model::Mappings& mappings() { return mappings_; }
  // What these return lives as long as this object; null if there is no such symbol.
  const ftrace::KernelSymbols::Symbol* kernel_symbol(uint64_t address) const;
  const symbols::JitMap::Symbol* jit_symbol(uint64_t pid, uint64_t address);

 private:
  std::unique_ptr<model::CodeSource> source_;
  std::vector<std::string> symbol_folders_;
  model::Mappings mappings_;
  /// A recorder writes a table whenever stacks have new addresses, with their symbols and the ones after
  /// those.
  std::vector<std::unique_ptr<ftrace::KernelSymbols>> kernel_tables_;
  std::map<uint64_t, symbols::JitMap> jit_maps_;
};

}  // namespace weft::reader
