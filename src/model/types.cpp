#include "model/types.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace weft::model {

TypePointer integer_type(unsigned bits, bool is_signed, bool swapped, unsigned base) {
  return std::make_shared<Type>(Type{.kind = is_signed ? Kind::signed_integer : Kind::unsigned_integer,
                                     .bits = static_cast<uint8_t>(bits),
                                     .base = static_cast<uint8_t>(base),
                                     .swapped = swapped});
}

TypePointer string_type(bool swapped) {
  return std::make_shared<Type>(Type{.kind = Kind::string, .swapped = swapped});
}

TypePointer array_type(TypePointer element, std::optional<uint64_t> length, bool swapped) {
  return std::make_shared<Type>(
      Type{.kind = Kind::array, .swapped = swapped, .length = length, .element = std::move(element)});
}

Field fixed_field(std::string name, TypePointer type, uint32_t offset, uint32_t size) {
  using detail::Place;
  const bool is_plain = (type->kind == Kind::signed_integer || type->kind == Kind::unsigned_integer) &&
                        (!type->swapped || size == 1) && std::has_single_bit(size) && size * 8 == type->bits;
  Place place = {is_plain ? Place::plain_integer : Place::fixed, offset, size};
  if (is_plain && offset < UINT32_MAX - size) {
    constexpr uint32_t word_bytes = sizeof(uint64_t);
    place.word_end = std::max(offset + size, word_bytes);
    const uint32_t bytes_after = place.word_end - (offset + size);
    place.left_bits = static_cast<uint8_t>(
        8 * (std::endian::native == std::endian::little ? bytes_after : word_bytes - size - bytes_after));
    place.right_bits = static_cast<uint8_t>(64 - type->bits);
    place.kind = type->kind;
    place.mask = UINT64_MAX >> (type->kind == Kind::unsigned_integer ? place.right_bits : 0);
  }
  return {std::move(name), std::move(type), place};
}

Value load_number(const Type& type, const std::byte* from) {
  uint64_t bits = 0;
  switch (type.bits) {
    case 8:
      bits = load<uint8_t>(from);
      break;
    case 16:
      bits = load<uint16_t>(from);
      break;
    case 32:
      bits = load<uint32_t>(from);
      break;
    case 64:
      bits = load<uint64_t>(from);
      break;
    default:
      return {};
  }
  const unsigned unused = 64 - type.bits;
  if (type.swapped) bits = __builtin_bswap64(bits) >> unused;
  if (type.kind == Kind::signed_integer) {
    bits = static_cast<int64_t>(bits << unused) >> unused;
  } else if (type.kind == Kind::boolean) {
    bits = bits != 0 ? 1 : 0;
  } else if (type.kind == Kind::real && type.bits == 32) {
    bits = std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(bits))});
  }
  return Value::number(type.kind, bits, &type);
}

}  // namespace weft::model
