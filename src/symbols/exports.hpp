#pragma once

#include <functional>

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// Gives each symbol that the file defines for the loader. The names last as long as the file.
void for_each_export(const ElfFile& file,
                     const std::function<void(std::string_view name, uint64_t address)>& visit);

}  // namespace weft::symbols
