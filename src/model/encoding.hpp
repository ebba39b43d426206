#pragma once

// Any value as bytes, with no padding and in the machine's byte order. This is how converted CTF traces hold
// their fields, and how a trace.dat holds those that ftrace has no type for.
//
//   number     1, 2, 4 or 8 bytes
//   string     the text, then a NUL
//   array      a 32-bit count unless the type has a length, then the elements
//   structure  the members
//   variant    the option's 32-bit index, then its value
//   optional   a byte, and if that is 1, the value

#include <span>

#include <weft/value.hpp>

#include "base/byte_buffer.hpp"
#include "model/arena.hpp"

namespace weft::model {

inline bool is_integer(const Type& type) {
  return type.kind >= Kind::boolean && type.kind <= Kind::signed_integer;
}
inline bool is_number(const Type& type) { return is_integer(type) || type.kind == Kind::real; }

/// How many bytes a number is encoded in.
inline unsigned encoded_bytes(const Type& number) {
  if (number.kind == Kind::boolean) return 1;
  return std::bit_ceil(std::max((number.bits + 7U) / 8, number.kind == Kind::real ? 4U : 1U));
}

/// Whether a trace's bytes for such a number are its encoding.
inline bool is_encoded_as_stored(const Type& number) {
  return number.kind != Kind::boolean && (!number.swapped || number.bits == 8) &&
         number.bits == 8 * encoded_bytes(number);
}

/// Stores the low `size` bytes of a number, and may write 8.
inline void store_integer(std::byte* to, uint64_t bits, unsigned size) {
  store(to, std::endian::native == std::endian::little ? bits : bits << (64 - 8 * size));
}

/// An array's elements, with no count.
void encode_elements(const Value& array, const Type& element, ByteBuffer& to);

/// False, with something written, if the value is absent or has another length than its type says.
[[nodiscard]] bool encode(const Value& value, const Type& type, ByteBuffer& to);

/// Takes a value from the front of `from`, which it may point into. Its type's numbers must have their
/// encoded sizes. False if the bytes do not hold one.
[[nodiscard]] bool decode(std::span<const std::byte>& from, const Type& type, Arena& arena, Value& value);

}  // namespace weft::model
