#pragma once

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// A copy of a section, decompressed if need be. Empty if the file lacks it, or it is damaged.
std::string read_section(const ElfFile& file, std::string_view name);

/// The file in .gnu_debugdata, where Fedora and others keep the symbols that they strip. Null if there is
/// none or it is damaged.
std::unique_ptr<ElfFile> open_embedded_symbols(const ElfFile& file);

}  // namespace weft::symbols
