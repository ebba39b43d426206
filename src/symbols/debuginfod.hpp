#pragma once

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// Asks the servers in DEBUGINFOD_URLS for a build's debug file, which libdebuginfod keeps in its cache. Null
/// if the variable is not set or no server has the file. Any other failure adds to `warnings`, and after a
/// server has been found unreachable none is asked again.
std::unique_ptr<ElfFile> download_debug_file(const std::string& build_id, std::vector<std::string>& warnings);

}  // namespace weft::symbols
