#pragma once

// Asks a program's own dynamic loader which files it would load, as ldd does. Only the loader knows all of
// its rules: LD_PRELOAD, /etc/ld.so.preload, its cache, glibc-hwcaps, RUNPATH and the rest. This runs none of
// the program's code, but it does run the loader that the program names, so use it only for a program that
// will be run anyway.

#include <string>
#include <vector>

#include "symbols/elf_file.hpp"

namespace weft::capture {

struct ResolvedLibrary {
  std::string name;  ///< The name in DT_NEEDED or LD_PRELOAD.
  std::string path;  ///< With every link resolved.
};

/// The program's libraries, in the order in which symbols are looked up; none for a static program. `extra`
/// is the name of another library to load, or empty.
std::vector<ResolvedLibrary> resolve_libraries(const std::string& program, const std::string& extra = {});

/// The name by which the loader knows a library, whatever its file is called. Empty if it has none.
std::string_view soname_of(const symbols::ElfFile& file);

}  // namespace weft::capture
