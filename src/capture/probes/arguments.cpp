#include "capture/probes/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

using symbols::Parameter;
using symbols::Signature;
using Kind = Parameter::Kind;

constexpr size_t max_values = 32;
constexpr size_t max_members = 4;

Parameter parse_type(std::string_view type) {
  if (type == "string") return {.kind = Kind::text};
  if (type == "pointer") return {.kind = Kind::pointer};
  if (type == "float") return {.kind = Kind::floating};
  for (const uint32_t size : {1U, 2U, 4U, 8U}) {
    if (type == fmt::format("s{}", size * 8)) return {.kind = Kind::signed_integer, .size = size};
    if (type == fmt::format("u{}", size * 8)) return {.kind = Kind::unsigned_integer, .size = size};
  }
  throw Error(EINVAL, fmt::format("'{}' is not a type", type),
              "the types are s8 to s64, u8 to u64, pointer, string and float",
              "write a signature as in 'string path, s32 flags -> s32'");
}

void add_members(Parameter value, std::vector<Parameter>& values) {
  if (value.kind != Kind::structure) return values.push_back(std::move(value));
  for (Parameter& member : value.members) {
    // A base class has no name, and a tuple's members have only numbers.
    const std::string own =
        member.name.substr(std::min(member.name.find_first_not_of('_'), member.name.size()));
    member.name = own.empty() ? value.name : fmt::format("{}_{}", value.name, own);
    add_members(std::move(member), values);
  }
}

bool has_location(const Parameter& value) {
  return value.has_members() ? std::ranges::all_of(value.members, has_location)
                             : value.location.kind != symbols::Location::Kind::none;
}

/// Whether the compiler invented the name, as with Go's "~p0", or gave none.
bool is_generated_name(const std::string& name) { return name.empty() || name[0] == '~' || name[0] == '.'; }

Values values_of(std::vector<Parameter> parameters) {
  Values values;
  for (Parameter& parameter : parameters) {
    std::vector<Parameter> members;
    add_members(std::move(parameter), members);
    if (members.size() > max_members || std::ranges::count(members, Kind::other, &Parameter::kind) != 0)
      continue;
    for (Parameter& member : members) {
      if (member.kind == Kind::floating) continue;
      while (std::ranges::count(values.recorded, member.name, &Parameter::name) != 0) member.name += '_';
      if (has_location(member) && values.recorded.size() < max_values) {
        values.recorded.push_back(std::move(member));
      } else {
        values.missing.push_back(member.name);
      }
    }
  }
  return values;
}

}  // namespace

Signature parse_signature(std::string_view text) {
  Signature signature;
  const size_t arrow = text.find("->");
  if (arrow != std::string_view::npos) signature.results = {parse_type(trim(text.substr(arrow + 2)))};
  for (text = trim(text.substr(0, arrow)); !text.empty();) {
    std::string_view item = trim(take_until(text, ','));
    signature.parameters.push_back(parse_type(take_until(item, ' ')));
    signature.parameters.back().name = trim(item);
  }
  return signature;
}

Values argument_values(std::vector<Parameter> parameters) {
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (is_generated_name(parameters[index].name)) parameters[index].name = fmt::format("arg{}", index);
  }
  return values_of(std::move(parameters));
}

Values result_values(std::vector<Parameter> results) {
  for (size_t index = 0; index < results.size(); ++index)
    results[index].name = index == 0 ? "ret" : fmt::format("ret{}", index);
  return values_of(std::move(results));
}

}  // namespace weft::capture
