#include "formats/chrome_json/scanner.hpp"

#include <array>

namespace weft::chrome_json {
namespace {

enum class Mark : uint8_t { none, quote, escape, opening, closing };

constexpr std::array<Mark, 256> marks = [] {
  std::array<Mark, 256> table{};
  table['"'] = Mark::quote;
  table['\\'] = Mark::escape;
  table['{'] = table['['] = Mark::opening;
  table['}'] = table[']'] = Mark::closing;
  return table;
}();

/// Of the value that the text starts with. Empty if it does not end there.
std::optional<size_t> length_of_value(std::string_view text) {
  if (marks[static_cast<uint8_t>(text[0])] != Mark::opening && text[0] != '"') {
    const size_t end = text.find_first_of(",:]} \t\r\n", 1);
    return end != std::string_view::npos ? std::optional(end) : std::nullopt;
  }
  size_t depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const Mark mark = marks[static_cast<uint8_t>(text[at])];
    // Quotes are many, and a branch for them would be mispredicted.
    is_in_string ^= mark == Mark::quote;
    if (mark <= Mark::quote && (depth != 0 || is_in_string)) continue;
    if (is_in_string) {
      at += mark == Mark::escape ? 1 : 0;
    } else if (mark == Mark::opening) {
      ++depth;
    } else if (mark == Mark::quote || (mark == Mark::closing && --depth == 0)) {
      return at + 1;
    }
  }
  return {};
}

}  // namespace

std::optional<char> Scanner::peek() {
  for (;;) {
    if (input_.window().empty() && !input_.extend()) return {};
    const char next = input_.window()[0];
    if (static_cast<uint8_t>(next) > ' ' && next != ',' && next != ':') return next;
    input_.skip(1);
  }
}

std::string_view Scanner::guess_objects() {
  input_.extend_to(2 * least_guessed_bytes);
  const std::string_view text = input_.window().substr(0, 2 * least_guessed_bytes);
  for (const std::string_view seam : {"},\n{", "},\r\n{", "},{", "}, {"}) {
    if (const size_t end = text.find(seam, least_guessed_bytes); end != std::string_view::npos)
      return text.substr(0, end + 1);
  }
  return {};
}

std::pair<std::string_view, size_t> Scanner::guess_object_after_open_line() {
  constexpr size_t two_usual_lines = size_t{64} << 10;
  input_.extend_to(two_usual_lines);
  const std::string_view window = input_.window();
  const size_t end = window.find('\n');
  const size_t next = window.find_first_not_of(", \t\r\n", end);
  if (next == std::string_view::npos || length_of_value(window.substr(0, end + 1))) return {};
  return {guess_object_in(window.substr(next)), next};
}

std::optional<std::string_view> Scanner::take_value() {
  std::optional<size_t> length;
  while (!(length = length_of_value(input_.window()))) {
    if (!input_.extend()) return {};
  }
  const std::string_view value = input_.window().substr(0, *length);
  input_.skip(*length);
  return value;
}

}  // namespace weft::chrome_json
