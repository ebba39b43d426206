#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace weft {

/// The number that all of `text` spells, if it fits the type. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> whole_number(std::string_view text, Base... base) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && stop == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace weft
