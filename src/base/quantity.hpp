#pragma once

// The one place that reads the numbers that people type. Units may be in either case, and blanks may stand
// around them. The arithmetic is exact, since a date in nanoseconds has more digits than a double. Each
// function returns nothing for a text that it does not understand.

#include <cstdint>
#include <optional>
#include <string_view>

namespace weft {

/// "250us", "10 ms", "2min", "1h30m"; a bare number is seconds. The result is below 2^63.
std::optional<uint64_t> read_duration_ns(std::string_view text);

/// "4096", "64K", "1.5 MiB"; the prefixes are powers of 1,024. The result is below 2^63.
std::optional<uint64_t> read_size_bytes(std::string_view text);

/// "1500", "1,500", "1.5k"; the prefixes are powers of 1,000, and the result must be whole.
std::optional<uint64_t> read_count(std::string_view text);

}  // namespace weft
