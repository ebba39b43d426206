#pragma once

#include "symbols/elf_file.hpp"

namespace weft::symbols {

struct Variable {
  uint64_t address = 0;  ///< The file's own.
  uint64_t size = 0;
  std::string_view symbol;  ///< Mangled, without a version.

  /// Demangled, and without what compilers add: gcc's "lock.0" for a static variable in a C function, and
  /// Rust's hash.
  std::string name() const;
};

/// The global and static variables that symbol tables name, but for those of which each thread has its own.
/// The files must outlive it.
class VariableTable {
 public:
  /// `debug_file` may be null.
  VariableTable(const ElfFile& file, const ElfFile* debug_file);

  /// The one that `address` lies in; null for none.
  const Variable* at(uint64_t address) const;
  const std::vector<Variable>& all() const { return variables_; }

 private:
  void add_symbols(const ElfFile& file);

  std::vector<Variable> variables_;  ///< By address.
};

}  // namespace weft::symbols
