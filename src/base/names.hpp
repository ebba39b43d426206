#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Whether `text` matches a pattern with the shell's `*`, `?` and `[...]`.
bool glob_matches(std::string_view pattern, std::string_view text);

/// Whether a pattern in trace-cmd's style selects an event. A pattern with a colon is matched against the
/// whole of "system:name", and one without against the system and the name in turn.
bool event_matches(std::string_view pattern, std::string_view full_name);

/// The name with an underscore for each letter that C does not allow, and before a leading digit.
std::string c_identifier(std::string_view name);

/// Up to `limit` candidates that `wanted` may be a misspelling or a part of, nearest first.
std::vector<std::string> nearest_names(std::string_view wanted, const std::vector<std::string>& candidates,
                                       size_t limit = 3);

/// "did you mean a, b or c?", or an empty string if no candidate is near.
std::string suggest_names(std::string_view wanted, const std::vector<std::string>& candidates);

}  // namespace weft
