#pragma once

#include <string_view>

#include <weft/error.hpp>

namespace weft::cli {

/// Whether `descriptor` is a terminal that wants colour: NO_COLOR is unset or empty and TERM is not "dumb".
bool wants_colour(int descriptor);

// These write "weft: ..." to stderr. Control characters other than the newline are shown as escapes.
void print_note(std::string_view text);
void print_warning(std::string_view text);
void print_error(const Error& error);

}  // namespace weft::cli
