#pragma once

// Opens a conversion's output, shows its progress, and puts the result in place.

#include "cli/format_options.hpp"
#include "convert/converter.hpp"

namespace weft::cli {

struct Conversion {
  std::string output;
  const OutputFormat* format = nullptr;
  bool keeps_old_file = false;  ///< As OUTPUT.old. An old folder is always kept.
  SymbolOptions symbols;
  std::optional<uint64_t> call;
  /// Called now and then. What it throws ends the conversion, and leaves no output.
  std::function<void()> check;
};

struct Converted : convert::Converted {
  uint64_t size_bytes = 0;
};

/// Converts the reader's selection. Failures throw Error.
Converted convert_traces(Reader& reader, const Conversion& conversion);

}  // namespace weft::cli
