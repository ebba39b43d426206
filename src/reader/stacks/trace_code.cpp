#include "reader/stacks/trace_code.hpp"

#include <fmt/core.h>

namespace weft::reader {

void TraceCode::refresh() {
  for (model::Mapping& mapping : source_->read_mappings()) mappings_.add(std::move(mapping));
  for (std::string& table : source_->read_kernel_symbols())
    kernel_tables_.push_back(std::make_unique<ftrace::KernelSymbols>(std::move(table)));
}

const ftrace::KernelSymbols::Symbol* TraceCode::kernel_symbol(uint64_t address) const {
  const ftrace::KernelSymbols::Symbol* nearest = nullptr;
  for (const auto& table : kernel_tables_) {
    const auto* const symbol = table->find(address);
    if (symbol != nullptr && (nearest == nullptr || symbol->address > nearest->address)) nearest = symbol;
  }
  return nearest;
}

const symbols::JitMap::Symbol* TraceCode::jit_symbol(uint64_t pid, uint64_t address) {
  auto found = jit_maps_.find(pid);
  if (found == jit_maps_.end()) {
    std::string text = source_->jit_map(pid);
    // This machine's /tmp is never searched, since a map there may be of any process that once had this id.
    for (const std::string& folder : symbol_folders_) {
      if (text.empty()) text = symbols::read_jit_map(fmt::format("{}/perf-{}.map", folder, pid));
    }
    found = jit_maps_.emplace(pid, symbols::JitMap(text)).first;
  }
  return found->second.at(address);
}

}  // namespace weft::reader
