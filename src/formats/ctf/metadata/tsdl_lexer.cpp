#include "formats/ctf/metadata/tsdl_lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/utf8.hpp"
#include "base/whole_number.hpp"
#include "formats/ctf/metadata/field_class.hpp"

namespace weft::ctf {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

}  // namespace

Token TsdlLexer::take() {
  const Token taken = token_;
  advance();
  return taken;
}

bool TsdlLexer::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void TsdlLexer::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

Token TsdlLexer::expect(Token::Category category, std::string_view description) {
  if (token_.category != category) unexpected(description);
  return take();
}

void TsdlLexer::unexpected(std::string_view wanted) const {
  if (token_.category == Token::end) refuse("the text ends in the middle of a declaration");
  if (token_.text[0] == '\0') refuse(fmt::format("expected {} but found a NUL byte", wanted));
  refuse(fmt::format("expected {} but found '{}'", wanted, token_.text.substr(0, 40)));
}

size_t TsdlLexer::line() const { return 1 + std::count(text_.begin(), text_.begin() + offset(), '\n'); }

void TsdlLexer::skip_space() {
  while (next_ < text_.size()) {
    const std::string_view rest = text_.substr(next_);
    if (rest[0] == ' ' || (rest[0] >= '\t' && rest[0] <= '\r')) {
      ++next_;
    } else if (rest.starts_with("\u00a0")) {  // A no-break space, as in text that was copied from a web page.
      next_ += 2;
    } else if (rest.starts_with("//")) {
      next_ += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      next_ += std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else {
      break;
    }
  }
}

/// A malformed number becomes a symbol, which no rule accepts.
Token TsdlLexer::scan_number() {
  const std::string_view rest = text_.substr(next_);
  const std::string_view text(rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_word_letter));
  std::string_view digits = text.substr(0, text.find_last_not_of("uUlL") + 1);
  int base = digits[0] == '0' ? 8 : 10;
  if (base == 8 && digits.size() > 2 && !is_digit(digits[1])) {
    const int letter = digits[1] | 0x20;
    if (letter != 'x' && letter != 'b') return {Token::symbol, text};
    base = letter == 'x' ? 16 : 2;
    digits.remove_prefix(2);
  }
  const std::optional<uint64_t> value = whole_number<uint64_t>(digits, base);
  return {value ? Token::number : Token::symbol, text, value.value_or(0)};
}

void TsdlLexer::advance() {
  skip_space();
  const std::string_view rest = text_.substr(next_);
  if (rest.empty()) {
    token_ = {Token::end, rest};
  } else if (is_digit(rest[0])) {
    token_ = scan_number();
  } else if (const char quote = rest[rest.size() > 1 && rest[0] == 'L' ? 1 : 0];
             quote == '"' || quote == '\'') {
    size_t length = rest.find(quote) + 1;
    while (length < rest.size() && rest[length] != quote) length += rest[length] == '\\' ? 2 : 1;
    token_ =
        length < rest.size() ? Token{Token::string, rest.substr(0, length + 1)} : Token{Token::end, rest};
  } else if (is_word_letter(rest[0])) {
    token_ = {Token::word, {rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_word_letter)}};
  } else {
    token_ = {Token::symbol, rest.substr(0, rest.starts_with("...") ? 3 : rest.starts_with(":=") ? 2 : 1)};
  }
  next_ += token_.text.size();
}

std::string unquote(std::string_view literal) {
  constexpr std::string_view escapes = "abfnrtv";
  constexpr std::string_view controls = "\a\b\f\n\r\t\v";
  std::string text;
  const char* const end = literal.end() - 1;
  for (const char* next = literal.begin() + literal.find(*end) + 1; next < end;) {
    if (*next++ != '\\') {
      text += next[-1];
      continue;
    }
    const char letter = *next;
    uint32_t code = 0;
    const auto read_code = [&](const char* first, ptrdiff_t most, int base) {
      next = std::from_chars(first, first + std::min(most, end - first), code, base).ptr;
    };
    if (letter >= '0' && letter <= '7') {
      read_code(next, 3, 8);
      text += static_cast<char>(code);
    } else if (letter == 'x') {
      read_code(next + 1, 2, 16);
      text += static_cast<char>(code);
    } else if (letter == 'u' || letter == 'U') {
      read_code(next + 1, letter == 'u' ? 4 : 8, 16);
      char encoded[max_utf8_bytes];
      text.append(encoded, write_utf8(encoded, code));
    } else {
      const size_t index = escapes.find(*next++);
      text += index != std::string_view::npos ? controls[index] : letter;
    }
  }
  return text;
}

}  // namespace weft::ctf
