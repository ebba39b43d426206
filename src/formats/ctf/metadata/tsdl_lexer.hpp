#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::ctf {

struct Token {
  enum Category : uint8_t { end, word, number, string, symbol };
  Category category = end;
  std::string_view text;  ///< As written.
  uint64_t value = 0;     ///< A number's.
};

/// Splits TSDL into tokens, one ahead of the parser. Failures throw Error.
class TsdlLexer {
 public:
  explicit TsdlLexer(std::string_view text) : text_(text) { advance(); }

  const Token& peek() const { return token_; }
  bool at(std::string_view text) const { return token_.text == text; }
  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes a word or a number.
  Token expect(Token::Category category, std::string_view description);
  [[noreturn]] void unexpected(std::string_view wanted) const;

  size_t offset() const { return token_.text.data() - text_.data(); }
  size_t line() const;

 private:
  void advance();
  void skip_space();
  Token scan_number();

  std::string_view text_;
  size_t next_ = 0;
  Token token_;
};

/// A string token's text without its quotes and escapes.
std::string unquote(std::string_view literal);

}  // namespace weft::ctf
