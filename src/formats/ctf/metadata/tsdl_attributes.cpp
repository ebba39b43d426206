// Parses TSDL's assignments, and the types that consist only of assignments, such as integers and strings.

#include <fmt/core.h>

#include <algorithm>

#include "formats/ctf/metadata/tsdl_types.hpp"

namespace weft::ctf {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

uint8_t base_of(const std::string& word) {
  if (is_one_of(word, {"", "decimal", "dec", "d", "i", "u", "10"})) return 10;
  if (is_one_of(word, {"hexadecimal", "hex", "x", "X", "p", "16"})) return 16;
  if (is_one_of(word, {"octal", "oct", "o", "8"})) return 8;
  if (is_one_of(word, {"binary", "bin", "b", "2"})) return 2;
  refuse(fmt::format("'{}' is not a base", word));
}

FieldClass number_class(FieldClass::Form form, uint64_t bits, const Attributes& attributes) {
  return {.form = form,
          .alignment_bits = attributes.natural("align").value_or(bits % 8 == 0 ? 8 : 1),
          .bits = bits,
          .order = attributes.byte_order()};
}

}  // namespace

const Attribute* Attributes::find(std::string_view name) const {
  for (const auto& [key, value] : entries) {
    if (key == name) return &value;
  }
  return nullptr;
}

std::optional<uint64_t> Attributes::natural(std::string_view name) const {
  const Attribute* const found = find(name);
  if (found == nullptr) return {};
  if (!found->magnitude || found->negative) refuse(fmt::format("'{}' must be a number, 0 or more", name));
  return found->magnitude;
}

int64_t Attributes::integer(std::string_view name) const {
  const Attribute* const found = find(name);
  if (found == nullptr) return 0;
  if (!found->magnitude) refuse(fmt::format("'{}' must be a number", name));
  return static_cast<int64_t>(found->negative ? 0 - *found->magnitude : *found->magnitude);
}

bool Attributes::truth(std::string_view name) const {
  const std::string word = text(name);
  if (is_one_of(word, {"", "0", "false", "FALSE"})) return false;
  if (is_one_of(word, {"1", "true", "TRUE"})) return true;
  refuse(fmt::format("'{}' must be true or false", name));
}

std::string Attributes::text(std::string_view name) const {
  const Attribute* const found = find(name);
  return found != nullptr ? found->text : std::string();
}

ClassPointer Attributes::structure(std::string_view name) const {
  const Attribute* const found = find(name);
  if (found == nullptr) return nullptr;
  if (!found->type || found->type->form != FieldClass::structure) {
    refuse(fmt::format("'{}' must be a structure", name));
  }
  return found->type;
}

ByteOrder Attributes::byte_order() const {
  const std::string word = text("byte_order");
  if (is_one_of(word, {"", "native"})) return ByteOrder::of_trace;
  if (is_one_of(word, {"be", "network"})) return ByteOrder::big;
  if (word == "le") return ByteOrder::little;
  refuse(fmt::format("'{}' is not a byte order", word));
}

std::string TsdlTypes::parse_dotted_name() {
  std::string name(lexer_.expect(Token::word, "a name").text);
  while (lexer_.accept(".")) name.append(".").append(lexer_.expect(Token::word, "a name").text);
  return name;
}

Attribute TsdlTypes::parse_value() {
  if (lexer_.peek().category == Token::string) return {unquote(lexer_.take().text)};
  if (lexer_.peek().category == Token::word) return {parse_dotted_name()};
  const bool negative = lexer_.accept("-");
  if (!negative) lexer_.accept("+");
  const uint64_t magnitude = lexer_.expect(Token::number, "a value").value;
  return {fmt::format("{}{}", negative ? "-" : "", magnitude), magnitude, negative && magnitude != 0};
}

Attributes TsdlTypes::parse_attributes() {
  const Braces braces(*this);
  Attributes attributes;
  while (!lexer_.accept("}")) {
    if (accept_declaration()) continue;
    std::string name = parse_dotted_name();
    if (lexer_.accept(":=")) {
      attributes.entries.emplace_back(std::move(name), Attribute{.type = parse_type(nullptr)});
    } else {
      lexer_.expect("=");
      attributes.entries.emplace_back(std::move(name), parse_value());
    }
    lexer_.expect(";");
  }
  return attributes;
}

ClassPointer TsdlTypes::parse_integer() {
  const Attributes attributes = parse_attributes();
  FieldClass integer = number_class(FieldClass::integer, attributes.natural("size").value_or(0), attributes);
  integer.is_signed = attributes.truth("signed");
  integer.base = base_of(attributes.text("base"));
  integer.is_character = !is_one_of(attributes.text("encoding"), {"", "none"});
  constexpr std::string_view before = "clock.";
  constexpr std::string_view after = ".value";
  const std::string map = attributes.text("map");
  if (map.size() > before.size() + after.size() && map.starts_with(before) && map.ends_with(after)) {
    integer.clock = map.substr(before.size(), map.size() - before.size() - after.size());
  }
  return finish(std::move(integer));
}

ClassPointer TsdlTypes::parse_real() {
  const Attributes attributes = parse_attributes();
  const uint64_t exponent = attributes.natural("exp_dig").value_or(0);
  const uint64_t mantissa = attributes.natural("mant_dig").value_or(0);
  if (exponent + mantissa <= 64 && !(exponent == 5 && mantissa == 11) && !(exponent == 8 && mantissa == 24) &&
      !(exponent == 11 && mantissa == 53)) {
    refuse(fmt::format("exp_dig = {} with mant_dig = {} is not an IEEE 754 number of 16, 32 or 64 bits",
                       exponent, mantissa));
  }
  return finish(number_class(FieldClass::real, exponent + mantissa, attributes));
}

}  // namespace weft::ctf
