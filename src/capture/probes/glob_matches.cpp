#include "capture/probes/glob_matches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"

namespace weft::capture {

GlobMatches::GlobMatches(std::string_view pattern, size_t count, std::string_view remedy)
    : pattern_(pattern), count_(count) {
  if (count <= max_count) return;
  throw Error(E2BIG, fmt::format("'{}' matches too many functions", pattern),
              fmt::format("the limit for one glob is {}", max_count), std::string(remedy));
}

void GlobMatches::skip(const std::string& function, const std::string& reason) {
  skipped_.push_back(fmt::format("{} ({})", function, reason));
}

void GlobMatches::note(const std::string& text) {
  if (std::ranges::count(notes_, text) == 0) notes_.push_back(text);
}

void GlobMatches::finish(Output& output) const {
  constexpr size_t max_shown = 3;
  const auto first_of = [&](std::span<const std::string> all) {
    return all.first(std::min(all.size(), max_shown));
  };
  std::string skipped = fmt::format("{}", fmt::join(first_of(skipped_), ", "));
  if (skipped_.size() > max_shown) skipped += fmt::format(" and {} more", skipped_.size() - max_shown);
  if (!skipped_.empty() && skipped_.size() == count_) {
    throw Error(ENOTSUP, fmt::format("cannot put a probe on anything that '{}' matches", pattern_),
                "it matches only " + skipped, "choose a caller");
  }
  if (!skipped_.empty()) output.warn(fmt::format("'{}' skips {}", pattern_, skipped));
  for (const std::string& text : first_of(notes_)) output.warn(text);
  if (notes_.size() > max_shown) {
    output.warn(fmt::format("'{}' has {} more such warnings; probe a function by its name to see its own",
                            pattern_, notes_.size() - max_shown));
  }
}

}  // namespace weft::capture
