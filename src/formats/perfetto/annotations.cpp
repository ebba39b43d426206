#include "formats/perfetto/annotations.hpp"

#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {
namespace {

std::string join_names(std::string_view outer, std::string_view inner) {
  return std::string(outer).append("_").append(inner);
}

/// Names grow with the depth, so this bounds that too.
bool has_room(std::string_view name, const imported::Fields& fields) {
  return name.size() < imported::Fields::max_name_bytes && !fields.has_overflowed();
}

/// Takes a NestedValue, which is the older form of dictionaries and arrays.
void add_nested_value(std::string_view value, std::string_view name, imported::Fields& fields) {
  std::vector<std::string_view> keys;
  size_t index = 0;
  for (const WireField& field : Message(value)) {
    if (field.number == 2) keys.push_back(field.bytes);
  }
  for (const WireField& field : Message(value)) {
    if ((field.number == 3 || field.number == 4) && has_room(name, fields)) {
      add_nested_value(field.bytes,
                       join_names(name, index < keys.size() ? keys[index] : std::to_string(index)), fields);
      ++index;
    }
    if (field.number == 5) fields.add_signed(name, field.int64());
    if (field.number == 6) fields.add_real(name, field.real());
    if (field.number == 7) fields.add_flag(name, field.value != 0);
    if (field.number == 8) fields.add_text(name, field.bytes);
  }
}

std::string_view name_of_annotation(std::string_view annotation, const IncrementalState& state) {
  for (const WireField& field : Message(annotation)) {
    if (field.number == 1) return state.find(Interned::annotation_names, field.value);
    if (field.number == 10) return field.bytes;
  }
  return {};
}

void add_annotation_value(std::string_view annotation, std::string_view name, const IncrementalState& state,
                          imported::Fields& fields) {
  size_t index = 0;
  for (const WireField& field : Message(annotation)) {
    switch (field.number) {
      case 2:
        return fields.add_flag(name, field.value != 0);
      case 3:
        return fields.add_unsigned(name, field.value);
      case 4:
        return fields.add_signed(name, field.int64());
      case 5:
        return fields.add_real(name, field.real());
      case 6:  // string_value
      case 9:  // legacy_json_value
        return fields.add_text(name, field.bytes);
      case 7:
        return fields.add_address(name, field.value);
      case 8:
        return add_nested_value(field.bytes, name, fields);
      case 17:
        return fields.add_text(name, state.find(Interned::annotation_texts, field.value));
      case 11:  // dict_entries
      case 12:  // array_values
        if (!has_room(name, fields)) return;
        add_annotation_value(field.bytes,
                             join_names(name, field.number == 11 ? name_of_annotation(field.bytes, state)
                                                                 : std::to_string(index++)),
                             state, fields);
        break;
      default:
        break;
    }
  }
}

}  // namespace

void add_annotation(std::string_view annotation, const IncrementalState& state, imported::Fields& fields,
                    int32_t& cpu) {
  const std::string_view name = name_of_annotation(annotation, state);
  if (name != "common_cpu") return add_annotation_value(annotation, name, state, fields);
  cpu = find_field(annotation, 3).int32();
}

}  // namespace weft::perfetto
