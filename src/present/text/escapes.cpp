#include "present/text/escapes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace weft::present {
namespace {

enum class Style : uint8_t { plain, quoted, message, json };

/// Sets the top bit of the lowest byte that is not printable ASCII or, in quotes, is a quote or a backslash.
/// Higher bytes may be marked wrongly.
template <bool in_quotes>
uint64_t mark_special(uint64_t word) {
  constexpr uint64_t ones = 0x0101010101010101;
  uint64_t marks = (word - ones * ' ') | (word + ones) | word;
  if constexpr (in_quotes) marks |= ((word ^ (ones * '"')) - ones) | ((word ^ (ones * '\\')) - ones);
  return marks & (ones * 0x80);
}

/// Copies text up to the first byte that needs a closer look, and returns how many bytes that was.
template <bool in_quotes>
size_t copy_ordinary(char* to, std::string_view text) {
  size_t done = 0;
  for (; done + sizeof(uint64_t) <= text.size(); done += sizeof(uint64_t)) {
    const auto word = load<uint64_t>(&text[done]);
    if (mark_special<in_quotes>(word) != 0) break;
    std::memcpy(to + done, &word, sizeof word);
  }
  for (; done < text.size(); ++done) {
    const char letter = text[done];
    if (static_cast<unsigned char>(letter - ' ') >= 0x7f - ' ' ||
        (in_quotes && (letter == '"' || letter == '\\')))
      break;
    to[done] = letter;
  }
  return done;
}

bool is_harmless(uint32_t code) {
  return code >= 0xa0 && (code < 0x2028 || code > 0x202e) && (code < 0x2066 || code > 0x2069);
}

/// Writes the character that starts `text`, and returns its length.
size_t put_special(Output& output, std::string_view text, Style style) {
  uint32_t code = 0;
  const size_t length = decode_utf8(text, code);
  const size_t short_escape = std::string_view("\n\t\r\"\\").find(text[0]);
  if (length != 0 && is_harmless(code)) {
    output.put(text.substr(0, length));
  } else if (style == Style::message && (text[0] == '\n' || text[0] == '\t')) {
    output.put(text[0]);
    if (text[0] == '\n' && !text.starts_with("\n\t")) output.put('\t');
  } else if (short_escape != std::string_view::npos) {
    output.put('\\');
    output.put("ntr\"\\"[short_escape]);
  } else if (style == Style::json || length > 1) {
    output.put(fmt::format("\\u{:04x}", length != 0 ? code : 0xfffd));
  } else {
    output.put(fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0])));
  }
  return std::max<size_t>(length, 1);
}

template <Style style>
void put_escaped(Output& output, std::string_view text) {
  constexpr bool in_quotes = style == Style::quoted || style == Style::json;
  if (in_quotes) output.put('"');
  for (;;) {
    char* const to = output.room(text.size());
    const size_t copied = copy_ordinary<in_quotes>(to, text);
    output.commit(to + copied);
    if (copied == text.size()) break;
    text.remove_prefix(copied + put_special(output, text.substr(copied), style));
  }
  if (in_quotes) output.put('"');
}

}  // namespace

size_t decode_utf8(std::string_view text, uint32_t& code) {
  const auto first = static_cast<uint8_t>(text[0]);
  code = first;
  if (first < 0x80) return 1;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  code &= 0x7fU >> length;
  for (size_t index = 1; index < length; ++index) {
    if ((text[index] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[index] & 0x3f);
  }
  constexpr uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

void put_plain(Output& output, std::string_view text) { put_escaped<Style::plain>(output, text); }
void put_quoted(Output& output, std::string_view text) { put_escaped<Style::quoted>(output, text); }
void put_message(Output& output, std::string_view text) { put_escaped<Style::message>(output, text); }
void put_json_string(Output& output, std::string_view text) { put_escaped<Style::json>(output, text); }

void put_csv_cell(Output& output, std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  const bool is_formula =
      first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  // Some spreadsheets split at semicolons.
  const bool needs_quotes = std::any_of(
      text.begin(), text.end(), [](char letter) { return letter == ',' || letter == ';' || letter == '"'; });
  if (needs_quotes) output.put('"');
  if (is_formula) output.put('\'');
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos; text.remove_prefix(quote + 1)) {
    put_plain(output, text.substr(0, quote + 1));
    output.put('"');
  }
  put_plain(output, text);
  if (needs_quotes) output.put('"');
}

std::string escaped(void (*put)(Output&, std::string_view), std::string_view text) {
  Output output;
  put(output, text);
  return std::string(output.view());
}

}  // namespace weft::present
