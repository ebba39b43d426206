#include "formats/ftrace/event_format.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::ftrace {
namespace {

constexpr uint64_t max_record_bytes = uint64_t{1} << 24;

bool is_integer_size(uint64_t size) { return size <= 8 && std::has_single_bit(size); }

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

/// Works out the kind and storage from a declaration's type and what stood between its brackets.
void classify(Field& field, std::string_view type, std::optional<std::string_view> extent, Machine machine) {
  if (remove_prefix(type, "__data_loc")) field.storage = Storage::data_loc;
  if (remove_prefix(type, "__rel_loc")) field.storage = Storage::rel_loc;
  if (field.storage != Storage::fixed && field.size != sizeof(uint32_t)) field.storage = Storage::fixed;
  if (field.size == 0) field.storage = Storage::tail;
  remove_prefix(type, "const ");
  type = trim(type.substr(0, type.find('[')));
  field.is_pointer = type.find('*') != std::string_view::npos;

  if (field.storage == Storage::fixed && !extent) {
    field.kind = is_integer_size(field.size) ? FieldKind::integer : FieldKind::bytes;
    if (field.kind == FieldKind::integer) field.element_bytes = static_cast<uint8_t>(field.size);
    return;
  }
  if (type == "char" || (type.empty() && field.storage != Storage::fixed)) {
    field.kind = FieldKind::string;
    return;
  }
  uint64_t element_bytes = size_of_type(type, machine);
  if (field.storage == Storage::fixed) {
    const bool is_plain_count = extent->find_first_not_of("0123456789") == std::string_view::npos;
    const uint64_t count = is_plain_count ? leading_number(*extent).value_or(0) : 0;
    if (count != 0) element_bytes = field.size / count;
    if (!is_integer_size(element_bytes) || field.size % element_bytes != 0) element_bytes = 1;
  }
  field.element_bytes = static_cast<uint8_t>(element_bytes);
  field.kind = element_bytes == 1 ? FieldKind::bytes : FieldKind::integers;
}

/// Reads "char comm[16];  offset:8;  size:16;  signed:0;". Old kernels leave out the last part.
std::optional<Field> parse_field(std::string_view line, Machine machine) {
  std::string_view declaration = trim(take_until(line, ';'));
  const auto offset = number_after(line, "offset:");
  const auto size = number_after(line, "size:");
  if (!offset || !size || *offset > max_record_bytes || *size > max_record_bytes) return std::nullopt;

  std::optional<std::string_view> extent;
  std::string_view brackets;
  if (const size_t open = declaration.find('[');
      declaration.ends_with(']') && open != std::string_view::npos) {
    brackets = declaration.substr(open);
    extent = brackets.substr(1, brackets.size() - 2);
    declaration = trim(declaration.substr(0, open));
  }
  const size_t name_start = declaration.find_last_of(" *]") + 1;
  const std::string_view type = trim(declaration.substr(0, name_start));
  if (name_start == declaration.size()) return std::nullopt;

  Field field{.name = std::string(declaration.substr(name_start)),
              .type = std::string(type).append(brackets),
              .offset = static_cast<uint32_t>(*offset),
              .size = static_cast<uint32_t>(*size),
              .is_signed = number_after(line, "signed:").value_or(0) != 0};
  classify(field, type, extent, machine);
  return field;
}

/// Some events keep binary data in a char array. Only their print format shows that it is not text.
bool is_printed_as_bytes(const Field& field, std::string_view print_format) {
  const auto has = [&](const char* before, const char* after) {
    return print_format.find(before + field.name + after) != std::string_view::npos;
  };
  return has("__print_dynamic_array(", ",") || has("__print_hex(REC->", ",") ||
         has("__print_hex_str(REC->", ",") || (has("__get_dynamic_array(", ")") && !has("__get_str(", ")"));
}

}  // namespace

uint8_t size_of_type(std::string_view type, Machine machine) {
  if (type.ends_with('*')) return machine.long_bytes;
  if (type.ends_with("long long") || type.ends_with("64") || type.ends_with("64_t")) return 8;
  if (type.ends_with("long") || type == "size_t") return machine.long_bytes;
  if (type.ends_with("int") || type.ends_with("32") || type.ends_with("32_t") || type == "unsigned") return 4;
  return type.ends_with("short") || type.ends_with("16") || type.ends_with("16_t") ? 2 : 1;
}

Bytes Field::locate(Bytes record, Machine machine) const {
  size_t start = offset;
  size_t length = storage == Storage::tail ? record.size() : size;
  if (storage == Storage::data_loc || storage == Storage::rel_loc) {
    if (start + sizeof(uint32_t) > record.size()) return {};
    const uint32_t word = machine.load32(record.data() + start);
    start = (word & 0xffff) + (storage == Storage::rel_loc ? start + sizeof word : 0);
    length = word >> 16;
  }
  if (start > record.size()) return {};
  return record.subspan(start, std::min(length, record.size() - start));
}

const Field* EventFormat::find(std::string_view field_name) const {
  for (const auto* list : {&fields, &common_fields}) {
    for (const Field& field : *list) {
      if (field.name == field_name) return &field;
    }
  }
  return nullptr;
}

std::optional<EventFormat> parse_event_format(std::string_view system, std::string_view text,
                                              Machine machine) {
  EventFormat format{.system = std::string(system)};
  std::optional<uint64_t> id;
  bool is_common = true;
  while (!text.empty()) {
    if (remove_prefix(text, "print fmt:")) {
      format.print_format = text;
      break;
    }
    std::string_view line = trim(take_until(text, '\n'));
    if (remove_prefix(line, "name:")) {
      format.name = line;
    } else if (remove_prefix(line, "ID:")) {
      id = leading_number(line);
    } else if (remove_prefix(line, "field:") || remove_prefix(line, "field special:")) {
      std::optional<Field> field = parse_field(line, machine);
      if (!field || format.fields.size() + format.common_fields.size() == max_fields) return std::nullopt;
      is_common = is_common && field->name.starts_with("common_");
      (is_common ? format.common_fields : format.fields).push_back(std::move(*field));
    } else if (line.empty() && !format.common_fields.empty()) {
      is_common = false;
    }
  }
  if (format.name.empty() || !id || *id > UINT16_MAX) return std::nullopt;
  format.id = static_cast<uint16_t>(*id);

  for (Field& field : format.fields) {
    if (field.kind == FieldKind::string && is_printed_as_bytes(field, format.print_format)) {
      field.kind = FieldKind::bytes;
    }
    // A kernel stack is as long as its record, whatever its format declares.
    if (system == "ftrace" && format.name == "kernel_stack" && field.kind == FieldKind::integers) {
      field.storage = Storage::tail;
    }
  }
  return format;
}

}  // namespace weft::ftrace
