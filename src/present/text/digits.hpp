#pragma once

// Integers as text. std::to_chars branches on every digit or two, and took half the time of a report.
// Each function returns the address after its text, and may overwrite the rest of max_number_bytes.

#include <endian.h>

#include <bit>
#include <cstdint>
#include <cstring>

namespace weft::present {

constexpr size_t max_number_bytes = 32;
constexpr int64_t ns_per_second = 1'000'000'000;
constexpr uint64_t eight_digit_limit = 100'000'000;
constexpr uint64_t zero_letters = 0x3030303030303030;

/// The values of the digits, with the first in the lowest byte. Each step splits all parts in two at once. A
/// table would fill the first cache.
inline uint64_t eight_digits(uint64_t number) {
  const auto small = static_cast<uint32_t>(number);
  const uint64_t fours = small / 10'000 | uint64_t{small % 10'000} << 32;
  const uint64_t hundreds = fours * 10'486 >> 20 & 0x0000007f0000007f;
  const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
  return tens | (twos - tens * 10) << 8;
}

/// Writes the eight bytes of `letters`, lowest first, without the first `skipped`.
inline char* write_letters(char* to, uint64_t letters, unsigned skipped = 0) {
  letters = htole64(letters >> (skipped * 8));
  std::memcpy(to, &letters, sizeof letters);
  return to + sizeof letters - skipped;
}

/// Counts the leading zeros among eight digits' values. The last digit is never counted.
inline unsigned leading_zeros(uint64_t digits) { return std::countr_zero(digits | uint64_t{1} << 56) / 8; }

inline char* write_short_unsigned(char* to, uint64_t number) {
  const uint64_t digits = eight_digits(number);
  return write_letters(to, digits | zero_letters, leading_zeros(digits));
}

inline char* write_unsigned(char* to, uint64_t number) {
  if (number < eight_digit_limit) [[likely]]
    return write_short_unsigned(to, number);
  const uint64_t high = number / eight_digit_limit;
  if (high < eight_digit_limit) {
    to = write_short_unsigned(to, high);
  } else {
    to = write_letters(write_short_unsigned(to, high / eight_digit_limit),
                       eight_digits(high % eight_digit_limit) | zero_letters);
  }
  return write_letters(to, eight_digits(number % eight_digit_limit) | zero_letters);
}

inline char* write_signed(char* to, int64_t number) {
  *to = '-';
  return number < 0 ? write_unsigned(to + 1, 0 - static_cast<uint64_t>(number)) : write_unsigned(to, number);
}

inline char* write_nine_digits(char* to, uint32_t number) {
  *to = static_cast<char>('0' + number / eight_digit_limit);
  return write_letters(to + 1, eight_digits(number % eight_digit_limit) | zero_letters);
}

inline char* write_hexadecimal(char* to, uint64_t number) {
  const auto write_half = [](char* at, uint64_t half, bool is_first) {
    // A nibble to each byte; adding 6 carries into bit 4 for those that need a letter.
    uint64_t digits = (half | half << 16) & 0x0000ffff0000ffff;
    digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
    digits = __builtin_bswap64((digits | digits << 4) & 0x0f0f0f0f0f0f0f0f);
    const uint64_t is_letter = (digits + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return write_letters(at, digits + zero_letters + is_letter * ('a' - '9' - 1),
                         is_first ? leading_zeros(digits) : 0);
  };
  *to++ = '0';
  *to++ = 'x';
  const uint64_t high = number >> 32;
  if (high != 0) to = write_half(to, high, true);
  return write_half(to, number & UINT32_MAX, high == 0);
}

}  // namespace weft::present
