#pragma once

// The text of a trace's metadata.

#include <string>

#include "formats/ctf_writer/layout.hpp"

namespace weft::ctf_writer {

/// No packet crosses a multiple of this in its file.
constexpr size_t block_bytes = size_t{1} << 20;

/// Everything before the first event: the trace, its environment, its clock and its stream class.
std::string tsdl_preamble();

/// What goes between the braces of an event's declaration, but for its id.
std::string tsdl_event_body(EventLayout layout);

}  // namespace weft::ctf_writer
