#pragma once

#include <string_view>

namespace weft::model {

/// The entry in a trace's environment that says why weft stopped the recording of its own accord.
constexpr std::string_view stopped_entry = "weft_stopped";

}  // namespace weft::model
