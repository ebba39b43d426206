#pragma once

#include <deque>
#include <span>

#include "symbols/elf_file.hpp"
#include "symbols/go_table.hpp"

namespace weft::symbols {

struct Function {
  uint64_t address = 0;  ///< The file's own.
  uint64_t size = 0;
  std::string_view symbol;      ///< Mangled, without a version. A PLT stub's ends in "@plt".
  bool is_ifunc = false;        ///< An IFUNC: the code only chooses an implementation, at load time.
  bool is_old_version = false;  ///< A symbol version that only old programs link to.
  bool is_local = false;
  bool is_label = false;  ///< A symbol with no type, which may as well mark data or the middle of a function.
};

/// The functions that symbol tables and Go's table name, and the PLT's stubs. The files must outlive it.
class FunctionTable {
 public:
  /// `debug_file` and `go_table` may be null.
  FunctionTable(const ElfFile& file, const ElfFile* debug_file, const GoTable* go_table);

  /// The function that `address` lies in, under the most public of its names; null between functions.
  const Function* at(uint64_t address) const;
  /// By address, with an entry for each name.
  std::span<const Function> all() const { return functions_; }

 private:
  void add_symbols(const ElfFile& file);
  void add_go_functions(const GoTable& table);
  void add_stubs(const ElfFile& file);
  void sort();

  std::vector<Function> functions_;
  std::deque<std::string> made_names_;
};

}  // namespace weft::symbols
