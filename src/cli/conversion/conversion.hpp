#pragma once

#include "cli/conversion/formats.hpp"
#include "cli/selection.hpp"

namespace weft::cli {

struct Conversion {
  std::vector<std::string> inputs;
  Selection selection;
  std::string output;
  const OutputFormat* format = nullptr;
  bool keeps_old_file = false;  ///< As OUTPUT.old, which a folder always is.
  SymbolOptions symbols;
  std::optional<uint64_t> call;
  std::function<void(const Warning&)> warn;
  /// Called now and then. What it throws ends the conversion, and leaves no output.
  std::function<void()> check;
};

struct Converted {
  uint64_t events = 0;
  uint64_t span_events = 0;  ///< Those of them that are outside the selection.
  std::string contents;      ///< "1,200 events"
  uint64_t size_bytes = 0;
  std::string omissions;  ///< A warning of several lines; empty if the format held everything.
};

/// `reader` is of the inputs, and has the selection. Failures throw Error.
Converted convert_traces(Reader& reader, const Conversion& conversion);

}  // namespace weft::cli
