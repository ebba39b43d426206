#pragma once

#include <functional>

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// A place in the source.
struct SourceFrame {
  std::string function;  ///< Demangled; empty if the debugging information does not say.
  std::string file;
  uint32_t line = 0;
};

struct Parameter {
  enum class Kind : uint8_t { signed_integer, unsigned_integer, boolean, pointer, text, floating, other };

  std::string name;
  Kind kind = Kind::other;  ///< `text` is a pointer to const char; `other` is a structure or the like.
  uint8_t size = 8;         ///< In bytes; 255 stands for more too.
};

struct Signature {
  std::vector<Parameter> parameters;
  std::optional<Parameter> result;  ///< Nothing for void.
};

/// A file's DWARF. It is indexed as it is asked about, so it is for one thread. The file must outlive it.
class DebugInfo {
 public:
  /// Null if the file has none.
  static std::unique_ptr<DebugInfo> open(const ElfFile& file);
  virtual ~DebugInfo() = default;

  /// Where the instruction at `address` comes from: the innermost inlined function first, and last the
  /// function that holds it. Empty if that is not known.
  virtual std::vector<SourceFrame> source_at(uint64_t address) = 0;

  /// The signature of the function that `address` lies in.
  virtual std::optional<Signature> signature_at(uint64_t address) = 0;

  /// An address in each inlined copy of the functions that `is_wanted` accepts, given the symbol or else
  /// the plain name. This reads all of the DWARF.
  virtual std::vector<uint64_t> inlined_copies(const std::function<bool(std::string_view)>& is_wanted) = 0;
};

}  // namespace weft::symbols
