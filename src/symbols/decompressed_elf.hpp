#pragma once

#include <elfutils/libdw.h>

#include "base/huge_pages.hpp"
#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// A second handle on a file, through which compressed sections read as plain ones. libelf's own inflating
/// takes three times as long, which would be a quarter of a short analysis, and before 0.189 it lacks zstd.
class DecompressedElf {
 public:
  /// Decompresses the sections whose names start with `prefix`. A damaged one stays as it is.
  DecompressedElf(const ElfFile& file, std::string_view prefix);

  /// Empty if there is no such section, or it is damaged. `.debug_line` also finds GNU's older
  /// `.zdebug_line`.
  std::string_view section(std::string_view name) const;
  /// The file's DWARF, which lives as long as this. Null if libdw refuses it.
  Dwarf* dwarf();

 private:
  std::vector<HugeBuffer> contents_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_ = {nullptr, dwarf_end};
};

}  // namespace weft::symbols
