#pragma once

// Asks a program's own dynamic loader which files it would pick, as ldd does. Only the loader knows all of
// its rules: LD_PRELOAD, /etc/ld.so.preload, its cache, glibc-hwcaps, RUNPATH and the rest. It runs none of
// the program's code, but the program names it, so this is only for a program that is run anyway.

#include <string>
#include <vector>

#include "symbols/elf_file.hpp"

namespace weft::capture {

struct PickedLibrary {
  std::string name;  ///< As it was asked for.
  std::string path;  ///< With every link resolved.
};

/// In the order in which symbols are looked for. `extra` is the name of another library to load, or empty.
/// There are none for a program that has no loader.
std::vector<PickedLibrary> ask_loader(const std::string& program, const std::string& extra = {});

/// The name by which the loader knows a library, whatever its file is called. Empty if it has none.
std::string_view soname_of(const symbols::ElfFile& file);

}  // namespace weft::capture
