#pragma once

#include <cstdint>
#include <string_view>

namespace weft::cli {

/// An option's whole number. Throws Error.
uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most = UINT64_MAX);

}  // namespace weft::cli
