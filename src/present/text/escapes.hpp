#pragma once

// Text from a trace stays text. Control characters, marks that change the direction of writing and bytes that
// are not UTF-8 never reach the output as they are.

#include <string>
#include <string_view>

#include "present/text/output.hpp"

namespace weft::present {

/// With C's escapes.
void put_plain(Output& output, std::string_view text);
/// The same, between quotes.
void put_quoted(Output& output, std::string_view text);
/// Tabs and newlines stay, but a further line is indented, so that it cannot pass for an event.
void put_message(Output& output, std::string_view text);
/// Between quotes. A byte that is not UTF-8 becomes U+FFFD.
void put_json_string(Output& output, std::string_view text);
/// Quoted where it needs to be. What a spreadsheet would take for a formula gets an apostrophe in front.
void put_csv_cell(Output& output, std::string_view text);

/// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
size_t decode_utf8(std::string_view text, uint32_t& code);

/// Returns the output of one of the `put_` functions as a string.
std::string escaped(void (*put)(Output&, std::string_view), std::string_view text);
inline std::string plain(std::string_view text) { return escaped(put_plain, text); }

}  // namespace weft::present
