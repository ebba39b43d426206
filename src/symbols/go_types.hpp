#pragma once

#include "symbols/elf_file.hpp"

namespace weft::symbols {

/// Offsets in the runtime's `g`, a goroutine, and `m`, a thread.
struct GoMembers {
  uint64_t status, id;
  uint64_t departure_count;  ///< One byte, which counts the times that the goroutine has stopped running.
  uint64_t saved_bp;
  uint64_t current_goroutine;  ///< In `m`.
};

/// Reads them from the descriptions of types that Go keeps for reflection, which no stripping removes.
/// Nothing if the members are not those that Go has had since 1.18.
std::optional<GoMembers> find_go_members(const ElfFile& file);

}  // namespace weft::symbols
