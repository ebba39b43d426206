#pragma once

// From the wording of an event back to its fields.

#include <optional>

#include "formats/imported/fields.hpp"

namespace weft::ftrace_text {

/// Adds the fields of the event "system:name", as a trace.dat has them where the message allows. A message
/// that is more than a list of fields is also added whole, as `message`.
void add_message_fields(std::string_view event, std::string_view message, imported::Fields& fields);

/// Reads a number with or without "0x".
std::optional<uint64_t> parse_hexadecimal(std::string_view text);

}  // namespace weft::ftrace_text
