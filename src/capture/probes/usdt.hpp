#pragma once

#include "symbols/elf_file.hpp"

namespace weft::capture {

struct UsdtSite {
  std::string name;  ///< "provider:name"
  uint64_t address;  ///< This and `semaphore` are the file's own addresses.
  std::optional<uint64_t> semaphore;
  std::string arguments;  ///< As the note spells them: "-4@%edi 8@%rsi".
};

std::vector<UsdtSite> read_usdt_sites(const symbols::ElfFile& file);

}  // namespace weft::capture
