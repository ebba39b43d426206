#include "formats/chrome_json/values.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/imported/utf8.hpp"

namespace weft::chrome_json {

using simdjson::SUCCESS;
using simdjson::dom::element_type;

namespace {

/// Of the escape that a text starts with; empty unless that is half of a surrogate pair.
std::optional<bool> is_high_surrogate(std::string_view text) {
  const auto unit = take_prefix(text, "\\u") ? whole_number<uint16_t>(text.substr(0, 4), 16) : std::nullopt;
  return unit >= 0xd800 && unit < 0xe000 ? std::optional(unit < 0xdc00) : std::nullopt;
}

/// Moves a string's next character or escape. Tools that print their own JSON leave control characters in
/// texts, and JavaScript cuts surrogate pairs in two.
void mend_character(std::string_view& text, std::string& mended) {
  constexpr size_t escape_size = 6;
  size_t size = std::min<size_t>(text[0] == '\\' ? 2 : 1, text.size());
  if (const std::optional<bool> is_high = is_high_surrogate(text)) {
    const bool is_pair = *is_high && is_high_surrogate(text.substr(escape_size)) == false;
    size = is_pair ? 2 * escape_size : escape_size;
    mended += is_pair ? text.substr(0, size) : "\ufffd";
  } else if (static_cast<uint8_t>(text[0]) < ' ') {
    mended += fmt::format("\\u{:04x}", static_cast<int>(text[0]));
  } else {
    mended += text.substr(0, size);
  }
  text.remove_prefix(size);
}

/// Python writes these, and integers of any size. They are kept as text.
bool is_unreadable_number(std::string_view word) {
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") return true;
  return word.size() > 1 && word.find_first_not_of("-0123456789") == std::string_view::npos &&
         !whole_number<int64_t>(word) && !whole_number<uint64_t>(word);
}

std::string mend_json(std::string_view text) {
  std::string mended;
  for (bool is_in_string = false; !text.empty();) {
    const char letter = text[0];
    is_in_string ^= letter == '"';
    if (is_in_string || letter == '"') {
      mend_character(text, mended);
      continue;
    }
    const std::string_view word = text.substr(0, std::max<size_t>(text.find_first_of("\",:[]{} \t\r\n"), 1));
    text.remove_prefix(word.size());
    if (letter == '}' || letter == ']') {
      // A comma after the last member.
      const size_t last = mended.find_last_not_of(" \t\r\n");
      if (last != std::string::npos && mended[last] == ',') mended.resize(last);
    }
    is_unreadable_number(word) ? mended.append(1, '"').append(word).append(1, '"') : mended.append(word);
  }
  return mended;
}

}  // namespace

Found Parser::parse(std::string_view text) {
  const Found value = parser_.parse(text.data(), text.size(), false);
  if (value.error() == SUCCESS) [[likely]]
    return value;
  const std::string mended = mend_json(imported::as_utf8(text));
  return parser_.parse(mended.data(), mended.size());
}

Found Parser::parse_elements(std::string_view text) {
  array_.assign("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
  return parser_.parse(array_.data(), text.size() + 2, false);
}

// Unless simdjson's accessors are inlined, their results go through memory, and stall.
[[gnu::flatten]] std::string_view text_of(const Found& value) {
  std::string_view text;
  return value.get(text) == SUCCESS ? text : std::string_view();
}

[[gnu::flatten]] std::optional<int64_t> integer_of(const Found& value) {
  constexpr double largest_exact = 0x1p53;
  if (int64_t number = 0; value.get(number) == SUCCESS) return number;
  if (double real = 0;
      value.get(real) == SUCCESS && std::abs(real) < largest_exact && real == std::trunc(real))
    return static_cast<int64_t>(real);
  return whole_number<int64_t>(text_of(value));
}

[[gnu::flatten]] std::optional<int64_t> microseconds_as_ns(const Found& value) {
  constexpr int64_t max_us = INT64_MAX / 1000 - 1;
  if (int64_t whole = 0; value.get(whole) == SUCCESS)
    return whole >= -max_us && whole <= max_us ? std::optional(whole * 1000) : std::nullopt;
  double us = 0;
  if (value.get(us) != SUCCESS) us = whole_number<double>(text_of(value)).value_or(NAN);
  if (!(std::abs(us) < static_cast<double>(max_us))) return {};
  // Multiplied whole, a date would lose its last digits.
  const auto whole = static_cast<int64_t>(us);
  return whole * 1000 + std::llround((us - static_cast<double>(whole)) * 1000);
}

std::string id_of(Found value) {
  Element element;
  if (value.get(element) != SUCCESS || element.is_null()) return {};
  return element.is_string() ? std::string(text_of(value)) : simdjson::minify(element);
}

void add_value(std::string_view name, Element value, imported::Fields& fields) {
  switch (value.type()) {
    case element_type::INT64:
      return fields.add_signed(name, value.get_int64().value_unsafe());
    case element_type::UINT64:
      return fields.add_unsigned(name, value.get_uint64().value_unsafe());
    case element_type::DOUBLE:
      return fields.add_real(name, value.get_double().value_unsafe());
    case element_type::BOOL:
      return fields.add_flag(name, value.get_bool().value_unsafe());
    case element_type::STRING:
      return fields.add_text(name, value.get_string().value_unsafe());
    case element_type::OBJECT:
      if (name.size() < imported::Fields::max_name_bytes / 2) {
        const simdjson::dom::object members = value.get_object().value_unsafe();
        for (const auto [key, member] : members)
          add_value(std::string(name).append("_").append(key), member, fields);
        return;
      }
      [[fallthrough]];
    case element_type::ARRAY:
      return fields.add_text(name, simdjson::minify(value));
    case element_type::NULL_VALUE:
      return;
  }
}

}  // namespace weft::chrome_json
