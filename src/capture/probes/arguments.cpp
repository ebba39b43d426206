#include "capture/probes/arguments.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

using symbols::Parameter;
using symbols::Signature;
using Kind = Parameter::Kind;

Parameter parse_type(std::string_view type) {
  if (type == "string") return {.kind = Kind::text};
  if (type == "pointer") return {.kind = Kind::pointer};
  if (type == "float") return {.kind = Kind::floating};
  for (const uint8_t size : {uint8_t{1}, uint8_t{2}, uint8_t{4}, uint8_t{8}}) {
    if (type == fmt::format("s{}", size * 8)) return {.kind = Kind::signed_integer, .size = size};
    if (type == fmt::format("u{}", size * 8)) return {.kind = Kind::unsigned_integer, .size = size};
  }
  throw Error(EINVAL, fmt::format("'{}' is not a type", type),
              "the types are s8 to s64, u8 to u64, pointer, string and float",
              "write a signature as in 'string path, s32 flags -> s32'");
}

}  // namespace

std::string Fetch::text() const {
  if (parameter.kind == Kind::text) return fmt::format("+0({}):string", place);
  return fmt::format("{}:{}{}", place, parameter.kind == Kind::signed_integer ? 's' : 'u',
                     parameter.size * 8);
}

Signature parse_signature(std::string_view text) {
  Signature signature;
  const size_t arrow = text.find("->");
  if (arrow != std::string_view::npos) signature.result = parse_type(trim(text.substr(arrow + 2)));
  for (text = trim(text.substr(0, arrow)); !text.empty();) {
    std::string_view item = trim(take_until(text, ','));
    signature.parameters.push_back(parse_type(take_until(item, ' ')));
    signature.parameters.back().name = trim(item);
  }
  return signature;
}

}  // namespace weft::capture
