#pragma once

// The options of every command that names the addresses in stacks.

#include <weft/stack.hpp>

#include "cli/command.hpp"

namespace weft::cli {

class SymbolOptionParser {
 public:
  /// Adds --symbols and --lines, which refer to this object.
  std::vector<Option> add_to(std::vector<Option> options);
  /// The parsed options. Their warnings go to stderr.
  SymbolOptions result() const;

 private:
  SymbolOptions options_;
};

}  // namespace weft::cli
