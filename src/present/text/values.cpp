#include "present/text/values.hpp"

#include <fmt/core.h>

#include <charconv>

#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

void put_in_base(Output& output, const Value& value) {
  const Type& type = *value.type();
  if (type.base == 10) return put_decimal(output, value);
  const uint64_t bits = value.bits() & (UINT64_MAX >> (64 - type.bits));
  if (type.base == 16) return output.put_hexadecimal(bits);
  output.put(type.base == 2 ? "0b" : bits != 0 ? "0" : "");
  constexpr size_t most_digits = 64;
  char* const to = output.room(most_digits);
  output.commit(std::to_chars(to, to + most_digits, bits, type.base).ptr);
}

void put_text_integer(Output& output, const Value& value) {
  const Label* latest = nullptr;
  for (const Label& label : value.type()->labels) {
    if (!value.has(label) || (latest != nullptr && latest->name == label.name)) continue;
    if (latest != nullptr) output.put('|');
    put_plain(output, label.name);
    latest = &label;
  }
  if (latest != nullptr) output.put('(');
  put_in_base(output, value);
  if (latest != nullptr) output.put(')');
}

void put_text_compound(Output& output, const Value& value) {
  const bool is_array = value.kind() == Kind::array;
  output.put(is_array ? '[' : '{');
  for (size_t index = 0; index < value.size(); ++index) {
    if (index != 0) output.put(", ");
    if (!is_array) {
      put_plain(output, value.type()->members[index].name);
      output.put('=');
    }
    put_text_value(output, value[index]);
  }
  output.put(is_array ? ']' : '}');
}

}  // namespace

void put_text_value(Output& output, const Value& value) {
  switch (value.kind()) {
    case Kind::none:
      return output.put("none");
    case Kind::boolean:
      return output.put(value.bits() != 0 ? "true" : "false");
    case Kind::unsigned_integer:
    case Kind::signed_integer:
      return put_text_integer(output, value);
    case Kind::real:
      return output.put_real(value.as<double>(), value.type()->bits <= 32);
    case Kind::string:
      return put_quoted(output, value.text());
    case Kind::variant:
      return put_text_value(output, value.selected());
    default:
      return put_text_compound(output, value);
  }
}

std::string describe_type(const Type& type) {
  std::string text;
  switch (type.kind) {
    case Kind::boolean:
      text = "bool";
      break;
    case Kind::string:
      text = "string";
      break;
    case Kind::array:
      text = fmt::format("{}[{}]", describe_type(*type.element),
                         type.length ? std::to_string(*type.length) : "");
      break;
    case Kind::structure:
    case Kind::variant:
      for (const Member& member : type.members) {
        if (!text.empty()) text += type.kind == Kind::variant ? " | " : ", ";
        text += fmt::format("{}: {}", member.name, describe_type(*member.type));
      }
      text = fmt::format("{{{}}}", text);
      break;
    default:
      text = fmt::format("{}{}{}",
                         type.labels.empty() ? ""
                         : type.is_bit_map   ? "flags "
                                             : "enum ",
                         type.kind == Kind::real             ? 'f'
                         : type.kind == Kind::signed_integer ? 's'
                                                             : 'u',
                         type.bits);
  }
  return type.is_optional ? text + '?' : text;
}

}  // namespace weft::present
