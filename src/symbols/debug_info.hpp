#pragma once

#include <functional>

#include "symbols/elf_file.hpp"
#include "symbols/signature.hpp"
#include "symbols/variable_table.hpp"

namespace weft::symbols {

class DataType;
struct Local;

/// A place in the source.
struct SourceFrame {
  std::string function;  ///< Demangled; empty if the debugging information does not say.
  std::string file;
  uint32_t line = 0;
};

/// What tells a function from others of its name.
struct Declaration {
  std::string_view symbol;  ///< The mangled name, or the plain name if there is none.
  std::string_view file;    ///< Without its folder.
  uint32_t line = 0;
  bool is_external = false;

  bool operator==(const Declaration&) const = default;
};

struct InlinedCopy {
  uint64_t address;  ///< Of one of its instructions.
  Declaration function;
};

/// A file's DWARF. It is indexed on demand, so it is not thread-safe. The file must outlive it.
class DebugInfo {
 public:
  /// The other files that DWARF can be spread over. Each function returns null if its file is not found.
  struct OtherFiles {
    /// The .dwp file.
    std::function<std::unique_ptr<ElfFile>()> open_package;
    /// The file with this build id, into which dwz has moved what several programs have in common.
    std::function<std::unique_ptr<ElfFile>(const std::string&)> open_shared;
  };

  /// Null if the file has none that can be read. Whenever some cannot, `warnings` is told why; it must
  /// outlive the result.
  static std::unique_ptr<DebugInfo> open(const ElfFile& file, OtherFiles others,
                                         std::vector<std::string>& warnings);
  virtual ~DebugInfo() = default;

  /// Where the instruction at `address` comes from: the innermost inlined function first, and last the
  /// function that holds it. Empty if that is not known.
  virtual std::vector<SourceFrame> source_at(uint64_t address) = 0;

  /// The addresses in a function at which a line's instructions start.
  virtual std::vector<uint64_t> line_starts(uint64_t begin, uint64_t end) = 0;

  // These two describe the function that starts at `address`.
  /// Nothing if the compiler did not describe parameters, as with -g1.
  virtual std::optional<Signature> signature_at(uint64_t address) = 0;
  virtual std::optional<Declaration> declaration_at(uint64_t address) = 0;

  /// Whether the innermost function at `address` has the variables that compilers give a C++ coroutine.
  virtual bool is_in_coroutine(uint64_t address) = 0;

  /// What to put after a variable's name for the lock or number that lies `offset` bytes into it:
  /// ".shards[3].lock", or nothing if that is the variable itself. It is looked for only in the unit that has
  /// `code_address`, as searching them all can take a minute.
  virtual std::optional<std::string> member_at(const Variable& variable, uint64_t offset,
                                               uint64_t code_address) = 0;

  /// A global's type, from the unit that has `code_address`; without one, from any unit, which is slow.
  virtual std::optional<DataType> type_of(const Variable& variable, std::optional<uint64_t> code_address) = 0;
  /// The variables in scope at `address`, innermost last. `code_file` has the unwind tables.
  virtual std::vector<Local> locals_at(uint64_t address, const ElfFile& code_file) = 0;

  /// Where a member lies in a structure that is declared at the top of a unit in the Go language.
  virtual std::optional<uint64_t> go_member_offset(std::string_view structure, std::string_view member) = 0;

  /// The inlined copies of the functions that `is_wanted` accepts, given the symbol or else the plain name.
  /// This reads all of the DWARF.
  virtual std::vector<InlinedCopy> inlined_copies(const std::function<bool(std::string_view)>& is_wanted) = 0;
};

}  // namespace weft::symbols
