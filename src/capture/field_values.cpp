#include "capture/field_values.hpp"

#include "base/bytes.hpp"

namespace weft::capture {
namespace {

using ctf_writer::FieldLayout;
using ctf_writer::Number;
using ctf_writer::Shape;

enum ThreadField : size_t { pid, tid, cpu, comm };

size_t size_of(const FieldLayout& field, const char* bytes) {
  if (field.shape == Shape::string) return std::strlen(bytes) + 1;
  if (field.shape == Shape::sequence) return sizeof(uint32_t) + size_t{load<uint32_t>(bytes)} * field.size;
  return size_t{field.size} * (field.shape == Shape::array ? field.count : 1);
}

Kind kind_of(const FieldLayout& field) {
  if (field.shape != Shape::scalar) return field.shape == Shape::string ? Kind::string : Kind::array;
  if (field.number == Number::floating_point) return Kind::real;
  if (field.number == Number::boolean) return Kind::boolean;
  return field.number == Number::signed_integer ? Kind::signed_integer : Kind::unsigned_integer;
}

Value value_of(const FieldLayout& field, const char* bytes) {
  const Kind kind = kind_of(field);
  if (kind == Kind::string) return Value::string(bytes);
  if (kind == Kind::array) return {};
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, field.size);
  const unsigned unused_bits = 64 - 8U * field.size;
  if (kind == Kind::signed_integer) bits = static_cast<int64_t>(bits << unused_bits) >> unused_bits;
  if (kind == Kind::real && field.size == sizeof(float))
    bits = std::bit_cast<uint64_t>(double{load<float>(bytes)});
  return Value::number(kind, bits);
}

std::optional<size_t> find_field_index(std::string_view name, const ctf_writer::EventLayout& layout) {
  const size_t count = layout.fields.size();
  for (size_t index = 0; index < count; ++index) {
    if (layout.fields[index].name == name) return index;
  }
  if (name == "pid") return count + pid;
  if (name == "tid" || name == "common_pid") return count + tid;
  if (name == "cpu" || name == "CPU" || name == "common_cpu") return count + cpu;
  if (name == "comm" || name == "COMM") return count + comm;
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<size_t>> find_field_indices(const std::vector<std::string>& names,
                                                      const ctf_writer::EventLayout& layout) {
  std::vector<size_t> indices;
  for (const std::string& name : names) {
    const std::optional<size_t> index = find_field_index(name, layout);
    if (!index) return std::nullopt;
    indices.push_back(*index);
  }
  return indices;
}

Type type_at(size_t index, const ctf_writer::EventLayout& layout) {
  const size_t count = layout.fields.size();
  if (index >= count)
    return {.kind = index == count + comm ? Kind::string : Kind::unsigned_integer, .bits = 32};
  const FieldLayout& field = layout.fields[index];
  Type type = {.kind = kind_of(field), .bits = static_cast<uint8_t>(8 * field.size)};
  if (type.kind == Kind::array)
    type.element = std::make_shared<Type>(Type{.kind = Kind::unsigned_integer, .bits = 8});
  return type;
}

Value value_at(size_t index, const ctf_writer::EventLayout& layout, std::string_view fields,
               const ctf_writer::Origin& origin) {
  const size_t count = layout.fields.size();
  if (index == count + comm) return Value::string(origin.thread_name.data());
  if (index >= count) {
    const uint32_t numbers[] = {origin.pid, origin.tid, origin.cpu};
    return Value::number(Kind::unsigned_integer, numbers[index - count]);
  }
  const char* bytes = without_context(layout, fields).data();
  for (size_t earlier = 0; earlier < index; ++earlier) bytes += size_of(layout.fields[earlier], bytes);
  return value_of(layout.fields[index], bytes);
}

std::string_view without_context(const ctf_writer::EventLayout& layout, std::string_view fields) {
  for (const FieldLayout& field : layout.context) fields.remove_prefix(size_of(field, fields.begin()));
  return fields;
}

}  // namespace weft::capture
