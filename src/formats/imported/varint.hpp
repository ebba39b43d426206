#pragma once

// Numbers in the importer's own temporary data, seven bits to a byte. Nothing from a trace is decoded here,
// so there are no checks.

#include "base/byte_buffer.hpp"

namespace weft::imported {

/// Appends each of the numbers.
template <class... Numbers>
[[gnu::always_inline]] inline void put_varints(ByteBuffer& to, Numbers... numbers) {
  constexpr size_t longest_varint = 10;
  std::byte* const start = to.room(longest_varint * sizeof...(numbers));
  std::byte* next = start;
  const auto put = [&next](uint64_t number) {
    for (; number >= 0x80; number >>= 7) *next++ = static_cast<std::byte>(number | 0x80);
    *next++ = static_cast<std::byte>(number);
  };
  (put(static_cast<uint64_t>(numbers)), ...);
  to.advance(next - start);
}

[[gnu::always_inline]] inline uint64_t take_varint(const char*& from) {
  uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*from++);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
}

/// Bytes that follow their count.
inline std::string_view take_sized(const char*& from) {
  const size_t size = take_varint(from);
  from += size;
  return {from - size, size};
}

}  // namespace weft::imported
