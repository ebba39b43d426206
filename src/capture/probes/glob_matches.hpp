#pragma once

#include <string>
#include <vector>

#include "capture/source.hpp"

namespace weft::capture {

/// Limits the functions that one glob matches, and keeps what there is to say about them to a few lines.
class GlobMatches {
 public:
  static constexpr size_t max_count = 500;

  /// Throws Error if `count` is over the limit. `remedy` says how to match fewer.
  GlobMatches(std::string_view pattern, size_t count, std::string_view remedy);

  /// For a function that cannot be probed safely.
  void skip(const std::string& function, const std::string& reason);
  /// For one that is probed, with a warning.
  void note(const std::string& text);
  /// Warns, or throws Error if all have been skipped.
  void finish(Output& output) const;

 private:
  std::string pattern_;
  size_t count_;
  std::vector<std::string> skipped_;
  std::vector<std::string> notes_;
};

}  // namespace weft::capture
