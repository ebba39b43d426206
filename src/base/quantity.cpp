#include "base/quantity.hpp"

#include <algorithm>
#include <span>
#include <string>

#include "base/text.hpp"
#include "base/whole_number.hpp"

namespace weft {
namespace {

__extension__ using Wide = unsigned __int128;

struct Unit {
  std::string_view names;  ///< In lower case, with a blank between them.
  uint64_t factor;
};

constexpr uint64_t second_ns = 1'000'000'000;

// Keyboards give the micro sign or the Greek letter, which look the same.
constexpr Unit duration_units[] = {
    {"ns nsec nsecs nanosecond nanoseconds", 1},
    {"us \u00b5s \u03bcs usec usecs microsecond microseconds", 1'000},
    {"ms msec msecs millisecond milliseconds", 1'000'000},
    {"s sec secs second seconds", second_ns},
    {"m min mins minute minutes", 60 * second_ns},
    {"h hr hrs hour hours", 3'600 * second_ns},
    {"d day days", 86'400 * second_ns},
};

constexpr Unit size_units[] = {
    {"b byte bytes", 1},
    {"k kb ki kib", uint64_t{1} << 10},
    {"m mb mi mib", uint64_t{1} << 20},
    {"g gb gi gib", uint64_t{1} << 30},
    {"t tb ti tib", uint64_t{1} << 40},
};

constexpr Unit count_units[] = {{"k", 1'000}, {"m", 1'000'000}, {"g", 1'000'000'000}};

/// A number and its unit.
struct Term {
  Wide value;  ///< Rounded to the nearest.
  uint64_t factor;
  bool has_unit;
  bool is_whole;
};

bool is_decimal_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// In lower case, with plain blanks for no-break spaces, and with no plus sign or digit separators.
std::string simplified(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (take_prefix(text, "\u00a0") || take_prefix(text, "\u202f") || take_prefix(text, "\r")) {
      result += ' ';
      continue;
    }
    const char letter = text.front();
    text.remove_prefix(1);
    const bool is_between_digits =
        !result.empty() && is_decimal_digit(result.back()) && !text.empty() && is_decimal_digit(text.front());
    if (letter == '_' && is_between_digits) continue;
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  std::string_view rest = trim(result);
  take_prefix(rest, "+");
  return std::string(trim(rest));
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// The power of ten in "e6" or "e-3"; 0 if `text` starts with none.
int take_exponent(std::string_view& text) {
  std::string_view rest = text;
  if (!take_prefix(rest, "e")) return 0;
  const bool is_negative = take_prefix(rest, "-");
  if (!is_negative) take_prefix(rest, "+");
  const std::optional<uint8_t> size = whole_number<uint8_t>(take_digits(rest));
  if (!size) return 0;
  text = rest;
  return is_negative ? -*size : *size;
}

std::optional<uint64_t> factor_of(std::string_view name, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    for (std::string_view names = unit.names; !names.empty();) {
      if (take_until(names, ' ') == name) return unit.factor;
    }
  }
  return std::nullopt;
}

std::optional<Term> take_term(std::string_view& text, std::span<const Unit> units, uint64_t bare_factor) {
  // These keep the product of the digits and a factor within 128 bits.
  constexpr size_t most_digits = 23;
  constexpr int most_decimals = 38;

  std::string digits(take_digits(text));
  const std::string_view fraction = take_prefix(text, ".") ? take_digits(text) : "";
  digits += fraction;
  if (digits.empty()) return std::nullopt;
  int decimals = static_cast<int>(fraction.size()) - take_exponent(text);
  for (; decimals < 0; ++decimals) digits += '0';
  digits.erase(0, digits.find_first_not_of('0'));
  for (; digits.size() > most_digits && decimals > 0; --decimals) digits.pop_back();
  if (digits.size() > most_digits || decimals > most_decimals) return std::nullopt;

  const std::string_view name = trim(text.substr(0, text.find_first_of("0123456789.")));
  text.remove_prefix(std::min(text.find_first_of("0123456789."), text.size()));
  const std::optional<uint64_t> factor = name.empty() ? bare_factor : factor_of(name, units);
  if (!factor) return std::nullopt;

  Wide product = 0;
  for (const char digit : digits) product = product * 10 + (digit - '0');
  product *= *factor;
  Wide divisor = 1;
  for (; decimals > 0; --decimals) divisor *= 10;
  return Term{(product + divisor / 2) / divisor, *factor, !name.empty(), product % divisor == 0};
}

std::optional<uint64_t> at_most(Wide value, uint64_t most) {
  return value <= most ? std::optional(static_cast<uint64_t>(value)) : std::nullopt;
}

/// "1,234,567" without its commas. Any other text comes back as it is.
std::string without_grouping(std::string text) {
  if (text.find_first_not_of("0123456789,") != std::string::npos || text.starts_with('0')) return text;
  for (size_t end = text.size(); end > 4 && text[end - 4] == ','; end -= 4) text.erase(end - 4, 1);
  return text;
}

}  // namespace

std::optional<uint64_t> read_duration_ns(std::string_view text) {
  const std::string simple = simplified(text);
  std::string_view rest = simple;
  std::optional<Term> term = take_term(rest, duration_units, second_ns);
  if (!term) return std::nullopt;
  Wide sum = term->value;
  while (!rest.empty()) {
    const std::optional<Term> next = take_term(rest, duration_units, second_ns);
    if (!next || !term->has_unit || !next->has_unit || next->factor >= term->factor) return std::nullopt;
    sum += next->value;
    term = next;
  }
  return at_most(sum, INT64_MAX);
}

std::optional<uint64_t> read_size_bytes(std::string_view text) {
  const std::string simple = simplified(text);
  std::string_view rest = simple;
  const std::optional<Term> term = take_term(rest, size_units, 1);
  return term && rest.empty() ? at_most(term->value, INT64_MAX) : std::nullopt;
}

std::optional<uint64_t> read_count(std::string_view text) {
  const std::string simple = without_grouping(simplified(text));
  std::string_view rest = simple;
  const std::optional<Term> term = take_term(rest, count_units, 1);
  // In some locales "1.000" means a thousand.
  if (!term ||
      (!term->has_unit && simple.find('.') != std::string::npos && simple.find('e') == std::string::npos))
    return std::nullopt;
  return rest.empty() && term->is_whole ? at_most(term->value, UINT64_MAX) : std::nullopt;
}

}  // namespace weft
