#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

namespace weft::imported {

/// Whether a sequence that has the form of UTF-8 is of a character. Node writes halves of surrogate pairs.
inline bool is_character(std::string_view sequence) {
  if (sequence.size() < 3) return true;
  const unsigned start = static_cast<uint8_t>(sequence[0]) << 8 | static_cast<uint8_t>(sequence[1]);
  return sequence.size() == 3 ? start >= 0xe0a0 && (start < 0xeda0 || start > 0xedbf)
                              : start >= 0xf090 && start < 0xf490;
}

/// The text with each byte that is no part of a UTF-8 sequence taken for Latin-1, as an editor may have saved
/// it.
inline std::string as_utf8(std::string_view text) {
  const auto is_continuation = [](unsigned char byte) { return (byte & 0xc0) == 0x80; };
  std::string mended;
  for (size_t at = 0; at < text.size();) {
    const auto byte = static_cast<uint8_t>(text[at]);
    const size_t size = std::max(std::countl_one(byte), 1);
    const std::string_view letter = text.substr(at, size);
    const bool is_valid = byte < 0x80 || (byte >= 0xc2 && byte <= 0xf4 && letter.size() == size &&
                                          std::ranges::all_of(letter.substr(1), is_continuation));
    is_valid ? mended.append(is_character(letter) ? letter : "\ufffd")
             : mended.append({static_cast<char>(0xc0 | byte >> 6), static_cast<char>(0x80 | (byte & 0x3f))});
    at += is_valid ? size : 1;
  }
  return mended;
}

}  // namespace weft::imported
