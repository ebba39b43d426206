#pragma once

#include <string>
#include <vector>

#include "capture/bpf/go_records.h"
#include "symbols/elf_file.hpp"

namespace weft::capture {

/// What the programs need to know of a Go program's runtime.
struct GoRuntime {
  go_layout layout{};                  ///< With the file's own addresses.
  std::vector<uint64_t> wake_offsets;  ///< Where each of its `wake_addresses` is in the file.
  std::string refusal;                 ///< Why its goroutines cannot be followed; empty if they can.
};

/// Nothing unless the file has Go code. No version's layout is assumed: all is read from the file's types and
/// instructions, which a stripped one has too.
std::optional<GoRuntime> find_go_runtime(const symbols::ElfFile& file);

}  // namespace weft::capture
