#pragma once

// What the user may have meant by an unknown word: a misspelling, or the word that is used elsewhere.

#include <string>
#include <vector>

namespace weft::cli {

// These return "did you mean ...?", or nothing.
std::string suggest_command(std::string_view word, const std::vector<std::string>& commands);
std::string suggest_option(std::string_view word, const std::vector<std::string>& long_options);

}  // namespace weft::cli
