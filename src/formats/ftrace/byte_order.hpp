#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/bytes.hpp"

namespace weft::ftrace {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The text before the first NUL.
inline std::string_view as_c_string(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  return text.substr(0, text.find('\0'));
}

/// How the recording kernel stores numbers. The default is this machine's way.
struct Machine {
  bool is_swapped = false;  ///< Its byte order is not ours.
  uint8_t long_bytes = sizeof(long);

  bool is_big_endian() const { return (std::endian::native == std::endian::big) != is_swapped; }

  uint16_t load16(const std::byte* from) const {
    return is_swapped ? __builtin_bswap16(load<uint16_t>(from)) : load<uint16_t>(from);
  }
  uint32_t load32(const std::byte* from) const {
    return is_swapped ? __builtin_bswap32(load<uint32_t>(from)) : load<uint32_t>(from);
  }
  uint64_t load64(const std::byte* from) const {
    return is_swapped ? __builtin_bswap64(load<uint64_t>(from)) : load<uint64_t>(from);
  }
  /// `size` is 1, 2, 4 or 8.
  uint64_t load_unsigned(const std::byte* from, size_t size) const {
    if (size == 4) return load32(from);
    if (size == 8) return load64(from);
    return size == 2 ? load16(from) : load<uint8_t>(from);
  }
};

inline int64_t sign_extend(uint64_t value, size_t size) {
  const size_t shift = 64 - size * 8;
  return static_cast<int64_t>(value << shift) >> shift;
}

}  // namespace weft::ftrace
