#pragma once

#include <string>
#include <string_view>

#include "capture/ring/tracepoint.hpp"

namespace weft::capture {

/// Turns the fields of a ring record into those of layout_of(tracepoint), which are stored in `scratch`.
/// Nothing if the record does not match its description.
std::optional<std::string_view> transcode(const Tracepoint& tracepoint, std::string_view fields,
                                          std::string& scratch);

}  // namespace weft::capture
