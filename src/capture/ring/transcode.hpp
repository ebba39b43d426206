#pragma once

#include <string>
#include <string_view>

#include "capture/ring/tracepoint.hpp"

namespace weft::capture {

/// Turns the fields of a ring record into those of layout_of(tracepoint), which are stored in `scratch`.
/// Nothing if the record does not match its description.
std::optional<std::string_view> transcode(const Tracepoint& tracepoint, std::string_view fields,
                                          std::string& scratch);

/// The same for the usual event of scalars and strings, straight from the ring to `to`, which has room for as
/// many bytes and a word more; a word past `fields` is read too. Returns the size, or 0 if transcode is
/// needed.
size_t transcode_plain(const Tracepoint& tracepoint, std::string_view fields, char* to);

}  // namespace weft::capture
