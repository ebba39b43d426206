#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace weft::model {

/// What a trace says of its machine and its tracer, as TraceInfo::environment has it.
using Environment = std::vector<std::pair<std::string, std::string>>;

/// Present in a trace that was converted from a damaged or incomplete one.
constexpr std::string_view incomplete_entry = "weft_incomplete";

/// Empty if there is none of that name.
inline std::string_view environment_entry(const Environment& environment, std::string_view name) {
  const auto found = std::ranges::find(environment, name, &Environment::value_type::first);
  return found != environment.end() ? found->second : std::string_view();
}

/// The entry that says what must be added to a recording's clock to get dates, as of its start.
constexpr std::string_view epoch_entry = "weft_epoch_ns";

}  // namespace weft::model
