#include "cli/instructions/counts.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"

namespace weft::cli {

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && stop == text.end() && value >= least && value <= most) return value;
  throw Error(EINVAL, fmt::format("'{}' is not a number that will do here", text), {},
              most == UINT64_MAX ? fmt::format("give a whole number, {} or more", least)
                                 : fmt::format("give a whole number from {} to {}", least, most));
}

}  // namespace weft::cli
