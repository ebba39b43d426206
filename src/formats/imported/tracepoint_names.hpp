#pragma once

#include <string>

namespace weft::imported {

/// "system:name" for a kernel event whose file does not give its system. That is "unknown" for a name that
/// weft cannot place.
std::string tracepoint_name(std::string_view name);

}  // namespace weft::imported
