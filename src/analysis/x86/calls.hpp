#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "symbols/elf_file.hpp"

namespace weft::analysis::x86 {

/// Where the call before a return address goes; empty unless it is a direct one.
inline std::optional<uint64_t> call_target(const symbols::ElfFile& file, uint64_t return_address) {
  constexpr size_t call_bytes = 5;
  const std::string_view code = file.bytes_at(return_address - call_bytes);
  if (!file.is_x86_64() || code.size() < call_bytes || code[0] != '\xe8') return std::nullopt;
  return return_address + load<int32_t>(code.data() + 1);
}

}  // namespace weft::analysis::x86
