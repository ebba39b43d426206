#pragma once

// The values that a probe records, and how the user describes them.

#include <string_view>

#include "symbols/signature.hpp"

namespace weft::capture {

/// Reads "s32 fd, string path -> s64". Throws Error.
symbols::Signature parse_signature(std::string_view text);

struct Values {
  /// The values that can be recorded, with unique names. A small structure gives one for each member.
  std::vector<symbols::Parameter> recorded;
  /// The names of the values that have a recordable type but no location.
  std::vector<std::string> missing;
};

/// An unnamed parameter is named after its position: "arg2".
Values argument_values(std::vector<symbols::Parameter> parameters);
/// Results are named "ret", "ret1" and so on.
Values result_values(std::vector<symbols::Parameter> results);

}  // namespace weft::capture
