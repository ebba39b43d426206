#pragma once

#include <string>
#include <vector>

namespace weft::cli {

/// Prints the kernel's events that match any of the patterns, or all of them if there are none. JSON always
/// has the fields. Throws Error.
void list_kernel_events(const std::vector<std::string>& patterns, bool with_fields, bool as_json);

}  // namespace weft::cli
