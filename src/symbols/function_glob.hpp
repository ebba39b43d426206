#pragma once

#include "symbols/lookup.hpp"

namespace weft::symbols {

/// A pattern for functions' names, with the shell's `*`, `?` and `[...]`.
class FunctionGlob {
 public:
  /// Empty if the text has no wildcard. What looks like one is part of a name after the word "operator", in
  /// brackets, as in "net.(*TCPConn).Read" and "price(char const*)", and beside a return type.
  static std::optional<FunctionGlob> parse(std::string_view text);

  /// As with a plain name, outer scopes and template arguments may be left out.
  bool matches(std::string_view symbol) const;

  /// The entry points that match, one for each address, in the first of `binaries` and among what the others
  /// export; failing that, among the others' private functions. A function belongs to the first binary that
  /// has it. The search stops once there are more than `limit`.
  std::vector<Entry> find(std::span<Binary* const> binaries, size_t limit) const;

 private:
  explicit FunctionGlob(std::string pattern) : pattern_(std::move(pattern)) {}

  std::vector<Entry> match_in(Binary& binary) const;

  std::string pattern_;  ///< For glob_matches.
};

}  // namespace weft::symbols
