#include "cli/counts.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/quantity.hpp"

namespace weft::cli {

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most) {
  if (const auto value = read_count(text); value && *value >= least && *value <= most) return *value;
  throw Error(EINVAL, fmt::format("'{}' is not a number that will do here", text), {},
              most == UINT64_MAX ? fmt::format("give a whole number, {} or more", least)
                                 : fmt::format("give a whole number from {} to {}", least, most));
}

}  // namespace weft::cli
