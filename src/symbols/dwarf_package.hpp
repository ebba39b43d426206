#pragma once

#include <map>

#include "symbols/dwarf_entry.hpp"
#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// A .dwp file, which holds the .dwo files of a program that was built with -gsplit-dwarf.
///
/// libdw reads packages only from version 0.191, but any version reads the .dwo file that a skeleton unit
/// names. So for each unit that is asked for, this makes both in a file in memory.
class DwarfPackage {
 public:
  /// `program` has the skeleton units.
  DwarfPackage(std::unique_ptr<ElfFile> package, const ElfFile& program);

  /// The entries that belong to a skeleton unit, which live as long as the package. Nothing if it lacks them.
  std::optional<Dwarf_Die> entries_of(Dwarf_Die skeleton);

 private:
  /// Where a section is in the file in memory.
  struct Part {
    std::string_view name;
    uint64_t offset, size;
  };

  Part append(std::string_view name, std::string_view bytes);
  /// Makes these the file's sections. Whoever has opened the file before keeps the earlier ones.
  void set_sections(const std::vector<Part>& parts);
  std::string_view package_section(std::string_view name);
  /// Appends the sections of the unit with that id. Empty if the package lacks it.
  std::vector<Part> append_split_unit(uint64_t id);

  std::unique_ptr<ElfFile> package_;
  std::map<std::string_view, std::string> decompressed_;
  Descriptor memory_;
  uint64_t size_ = 0;
  bool is_whole_ = true;  ///< Whether every write has succeeded.
  Part strings_{};
  std::vector<Part> program_parts_;
  std::map<uint64_t, std::optional<Dwarf_Die>> units_;
  std::vector<std::unique_ptr<Dwarf, int (*)(Dwarf*)>> skeletons_;
};

}  // namespace weft::symbols
