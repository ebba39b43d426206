#pragma once

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// A copy of a section, decompressed if need be. Nothing if the file lacks it, or it cannot be decompressed.
std::optional<std::string> read_section(const ElfFile& file, std::string_view name);

/// Whether some of the file's DWARF is compressed with zstd, and this libelf is too old for that.
bool has_unreadable_zstd(const ElfFile& file);

/// The file in .gnu_debugdata, where Fedora and others keep the symbols that they strip. Null if there is
/// none or it is damaged.
std::unique_ptr<ElfFile> open_embedded_symbols(const ElfFile& file);

}  // namespace weft::symbols
