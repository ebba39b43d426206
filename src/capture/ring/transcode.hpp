#pragma once

#include <string>
#include <string_view>

#include "capture/ring/tracepoint.hpp"

namespace weft::capture {

/// Turns the fields of a ring record into those of layout_of(tracepoint), which are stored in `scratch`.
/// Nothing if the record does not match its description.
std::optional<std::string_view> transcode(const Tracepoint& tracepoint, std::string_view fields,
                                          std::string& scratch);

/// A faster version for an event of only scalars and strings, which copies straight from the ring to `to`. It
/// reads up to 8 bytes past `fields`, and `to` must have room for fields.size() + 8. Returns the size, or 0
/// if transcode is needed.
size_t transcode_plain(const Tracepoint& tracepoint, std::string_view fields, char* to);

}  // namespace weft::capture
