#pragma once

// The text of tracefs's files, for traces that weft writes.

#include "formats/ftrace/event_format.hpp"

namespace weft::ftrace {

/// What parse_event_format would read as this.
std::string format_text(const EventFormat& format);

std::string header_page_text(unsigned long_bytes, size_t page_bytes);

}  // namespace weft::ftrace
