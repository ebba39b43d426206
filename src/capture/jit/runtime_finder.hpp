#pragma once

#include "capture/jit/jit_runtime.hpp"
#include "capture/source.hpp"
#include "capture/stacks/address_space.hpp"

namespace weft::capture {

/// Finds the JVM or the V8 in a process, by the symbols that its files export.
class RuntimeFinder {
 public:
  RuntimeFinder(CodeFiles& files, Output& output) : files_(files), output_(output) {}

  /// For a process that has run code with no unwind table. Null if it has no runtime that weft can read.
  JitRuntime* find(uint32_t pid, AddressSpace& space, bool is_code_generated);
  bool has_found_any() const { return has_found_any_; }

 private:
  /// By the file's own addresses. Empty for most files.
  const RuntimeSymbols& symbols_of(const CodeFile& file);
  std::unique_ptr<JitRuntime> open(uint32_t pid, const Mapping& mapping, RuntimeSymbols symbols,
                                   bool is_last_try);

  CodeFiles& files_;
  Output& output_;
  bool has_found_any_ = false;
  std::unordered_map<uint64_t, RuntimeSymbols> symbols_by_salt_;
};

}  // namespace weft::capture
