#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace weft {

constexpr size_t max_utf8_bytes = 4;

/// Writes a code point, or U+FFFD for what is not one, and returns the address after it.
inline char* write_utf8(char* to, uint32_t code) {
  if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) code = 0xfffd;
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  *to++ = static_cast<char>(following == 0 ? code : (0xff80U >> following) | (code >> (6 * following)));
  for (int index = following; index-- > 0;) *to++ = static_cast<char>(0x80 | ((code >> (6 * index)) & 0x3f));
  return to;
}

inline void append_utf8(std::string& text, uint32_t code) {
  char bytes[max_utf8_bytes];
  text.append(bytes, write_utf8(bytes, code));
}

}  // namespace weft
