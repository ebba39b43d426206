#include "capture/ring/tracepoint.hpp"

#include "wire/definitions.hpp"

namespace weft::capture {
namespace {

using ctf_writer::Number;
using ctf_writer::Shape;

std::optional<std::string> take_name(std::string_view& bytes) {
  constexpr size_t longest = 1024;
  const size_t length = bytes.substr(0, longest).find('\0');
  if (length == std::string_view::npos || length == 0) return std::nullopt;
  std::string name(bytes.substr(0, length));
  bytes.remove_prefix(length + 1);
  return name;
}

Number number_of(wire::FieldType type) {
  if (type.shape() == WEFT_DETAIL_SHAPE_BYTES) return Number::hexadecimal;
  switch (type.number_class()) {
    case WEFT_DETAIL_UNSIGNED:
      return Number::unsigned_integer;
    case WEFT_DETAIL_SIGNED:
      return Number::signed_integer;
    case WEFT_DETAIL_FLOATING:
      return Number::floating_point;
    default:
      return type.size() == 1 ? Number::boolean : Number::hexadecimal;
  }
}

}  // namespace

std::optional<Tracepoint> take_tracepoint(std::string_view& bytes) {
  constexpr size_t fixed_bytes = sizeof(wire::Site) - wire::description_offset;
  if (bytes.size() < fixed_bytes || bytes[0] != WEFT_DETAIL_SITE_VERSION) return std::nullopt;
  const auto kind = static_cast<wire::SiteKind>(bytes[1]);
  const auto count = static_cast<uint8_t>(bytes[2]);
  if (kind > wire::SiteKind::mark || count > wire::max_fields || bytes.size() < fixed_bytes + count)
    return std::nullopt;
  const std::string_view types = bytes.substr(fixed_bytes, count);
  const auto context_count = static_cast<uint8_t>(bytes[3]);
  constexpr std::string_view context_types = "\x0f\x20";
  static_assert(context_types[0] == WEFT_DETAIL_OPAQUE + 3 &&
                context_types[1] == WEFT_DETAIL_SHAPE_SIZED_TEXT);
  if (context_count > context_types.size() || !types.starts_with(context_types.substr(0, context_count)))
    return std::nullopt;
  bytes.remove_prefix(fixed_bytes + count);

  std::optional<std::string> name = take_name(bytes);
  if (!name) return std::nullopt;
  Tracepoint tracepoint = {std::move(*name), kind, {}, context_count};
  for (const char code : types) {
    const wire::FieldType type = {static_cast<uint8_t>(code)};
    name = take_name(bytes);
    if (!name || !type.is_valid()) return std::nullopt;
    tracepoint.fields.push_back({std::move(*name), type});
  }
  if (kind == wire::SiteKind::mark && (count == 0 || !tracepoint.fields[0].type.is_text()))
    return std::nullopt;
  return tracepoint;
}

std::optional<Tracepoint> take_defined_site(std::string_view& bytes) {
  if (bytes.size() < wire::description_offset) return std::nullopt;
  std::string_view rest = bytes.substr(wire::description_offset);
  std::optional<Tracepoint> tracepoint = take_tracepoint(rest);
  const size_t size = wire::defined_site_bytes(bytes.size() - wire::description_offset - rest.size());
  if (!tracepoint || size > bytes.size()) return std::nullopt;
  bytes.remove_prefix(size);
  return tracepoint;
}

ctf_writer::EventLayout layout_of(const Tracepoint& tracepoint) {
  static constexpr const char* roles[] = {"",          "span-begin", "span-end", "keyed-begin",
                                          "keyed-end", "counter",    "mark"};
  ctf_writer::EventLayout layout = {.name = tracepoint.name,
                                    .role = roles[static_cast<size_t>(tracepoint.kind)]};
  if (tracepoint.kind == wire::SiteKind::mark) {
    layout.fields.push_back({"message", Shape::string});
    return layout;
  }
  for (const auto& [name, type] : tracepoint.fields) {
    const Shape shape = type.is_scalar() ? Shape::scalar : type.is_text() ? Shape::string : Shape::sequence;
    (layout.context.size() < tracepoint.context_count ? layout.context : layout.fields)
        .push_back({name, shape, number_of(type), static_cast<uint8_t>(type.size())});
  }
  return layout;
}

}  // namespace weft::capture
