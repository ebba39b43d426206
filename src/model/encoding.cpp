#include "model/encoding.hpp"

#include "model/types.hpp"

namespace weft::model {
namespace {

/// Limits the values that take no bytes, such as empty structures, so that a small input cannot demand much
/// memory.
constexpr size_t max_decoded_values = 1 << 17;

void encode_number(const Value& value, const Type& type, ByteBuffer& to) {
  const unsigned size = encoded_bytes(type);
  if (type.kind == Kind::real && size == sizeof(float))
    return to.put(static_cast<float>(std::bit_cast<double>(value.bits())));
  store_integer(to.room(sizeof(uint64_t)), value.bits(), size);
  to.advance(size);
}

class Decoder {
 public:
  Decoder(std::span<const std::byte>& from, Arena& arena) : from_(from), arena_(arena) {}

  bool read(const Type& type, Value& value) {
    value = {};
    if (type.is_optional) {
      const std::byte* const is_present = take(1);
      if (is_present == nullptr || *is_present == std::byte{0}) return is_present != nullptr;
    }
    if (is_number(type)) {
      const std::byte* const bytes = take(type.bits / 8);
      if (bytes != nullptr) value = load_number(type, bytes);
      return bytes != nullptr;
    }
    if (type.kind == Kind::string) {
      const auto* const text = reinterpret_cast<const char*>(from_.data());
      value = Value::string({text, ::strnlen(text, from_.size())}, &type);
      return take(value.text().size() + 1) != nullptr;
    }
    if (type.kind == Kind::structure) return read_parts(type, type.members.size(), value);
    const std::optional<uint64_t> number = type.length ? type.length : take_count();
    if (!number) return false;
    if (type.kind == Kind::array) return read_array(type, *number, value);
    Value* const selected = allocate(1);
    value = Value::variant(&type, *number, selected);
    return *number < type.members.size() && selected != nullptr &&
           read(*type.members[*number].type, *selected);
  }

 private:
  const std::byte* take(size_t size) {
    if (size > from_.size()) return nullptr;
    const std::byte* const first = from_.data();
    from_ = from_.subspan(size);
    return first;
  }

  std::optional<uint64_t> take_count() {
    const std::byte* const bytes = take(sizeof(uint32_t));
    return bytes != nullptr ? std::optional<uint64_t>(load<uint32_t>(bytes)) : std::nullopt;
  }

  Value* allocate(uint64_t count) {
    if (count > values_left_) return nullptr;
    values_left_ -= count;
    return arena_.allocate<Value>(count);
  }

  bool read_array(const Type& type, uint64_t count, Value& value) {
    if (!is_number(*type.element) || type.element->is_optional) return read_parts(type, count, value);
    const std::byte* const first = count <= from_.size() ? take(count * (type.element->bits / 8)) : nullptr;
    value = Value::packed_array(&type, first, count);
    return first != nullptr;
  }

  bool read_parts(const Type& type, uint64_t count, Value& value) {
    Value* const parts = allocate(count);
    if (parts == nullptr) return false;
    value = Value::compound(&type, parts, count);
    for (size_t index = 0; index < count; ++index) {
      if (!read(type.kind == Kind::array ? *type.element : *type.members[index].type, parts[index]))
        return false;
    }
    return true;
  }

  std::span<const std::byte>& from_;
  Arena& arena_;
  uint64_t values_left_ = max_decoded_values;
};

}  // namespace

void encode_elements(const Value& array, const Type& element, ByteBuffer& to) {
  const Type* const stored = array.packed_data() != nullptr ? array.type()->element.get() : nullptr;
  if (stored != nullptr && is_encoded_as_stored(*stored) &&
      encoded_bytes(*stored) == encoded_bytes(element)) {
    return to.append(array.packed_data(), array.size() * encoded_bytes(element));
  }
  // Only a whole field can be absent or short.
  for (size_t index = 0; index < array.size(); ++index) static_cast<void>(encode(array[index], element, to));
}

bool encode(const Value& value, const Type& type, ByteBuffer& to) {
  if (type.is_optional) to.put<uint8_t>(value.has_value() ? 1 : 0);
  switch (value.kind()) {
    case Kind::none:
      return type.is_optional;
    case Kind::string:
      to.put_c_string(value.text());
      return true;
    case Kind::array:
      if (!type.length) to.put(static_cast<uint32_t>(value.size()));
      encode_elements(value, *type.element, to);
      return type.length.value_or(value.size()) == value.size();
    case Kind::structure:
      for (size_t index = 0; index < value.size(); ++index) {
        if (!encode(value[index], *type.members[index].type, to)) return false;
      }
      return true;
    case Kind::variant:
      to.put(static_cast<uint32_t>(value.option()));
      return encode(value.selected(), *type.members[value.option()].type, to);
    default:
      encode_number(value, type, to);
      return true;
  }
}

bool decode(std::span<const std::byte>& from, const Type& type, Arena& arena, Value& value) {
  return Decoder(from, arena).read(type, value);
}

}  // namespace weft::model
