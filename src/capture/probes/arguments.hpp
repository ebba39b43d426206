#pragma once

// The values that a probe records, and how the user describes them.

#include <string_view>

#include "symbols/signature.hpp"

namespace weft::capture {

/// Reads "s32 fd, string path -> s64". Throws Error.
symbols::Signature parse_signature(std::string_view text);

struct Values {
  /// Those that can be recorded, each under a name of its own. A small structure gives one for each member.
  std::vector<symbols::Parameter> recorded;
  /// The names of the parameters that could be recorded but for having no location.
  std::vector<std::string> missing;
};

/// One with no name is called after its number: "arg2".
Values argument_values(std::vector<symbols::Parameter> parameters);
/// They are called "ret", "ret1" and so on.
Values result_values(std::vector<symbols::Parameter> results);

}  // namespace weft::capture
