#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// Reads "4096", "64K", "1.5MiB" and the like; the prefixes are powers of 1,024. Throws Error.
uint64_t parse_size_bytes(std::string_view text);

/// Reads "250us", "10ms", "1.5s", "2m" and the like; a bare number is seconds. Throws Error.
uint64_t parse_duration_ns(std::string_view text);

std::string format_count(uint64_t count);           ///< "1,234,567"
std::string format_size(uint64_t size_bytes);       ///< "1.2 MiB"
std::string format_duration(uint64_t duration_ns);  ///< "43.0 ms"

/// "1 event", "2,000 events".
std::string format_count_of(uint64_t count, std::string_view noun);

}  // namespace weft
