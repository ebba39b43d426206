#include "cli/printing/output.hpp"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::cli {
namespace {

constexpr size_t max_number_bytes = 32;
constexpr uint64_t eight_digits = 100'000'000;

/// The eight decimal digits of a number below 10^8, as values, with the first in the lowest byte. Each step
/// halves the groups, dividing all of them with one multiplication.
uint64_t spread_digits(uint64_t number) {
  const uint64_t fours = number / 10'000 | (number % 10'000) << 32;
  const uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000007f0000007f;
  const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
  return tens | (twos - tens * 10) << 8;
}

char* write_digits(char* to, uint64_t digits, unsigned skipped = 0) {
  const uint64_t letters = htole64((digits | 0x3030303030303030) >> (skipped * 8));
  std::memcpy(to, &letters, sizeof letters);
  return to + sizeof letters - skipped;
}

char* write_unsigned(char* to, uint64_t number) {
  if (number >= eight_digits) {
    return write_digits(write_unsigned(to, number / eight_digits), spread_digits(number % eight_digits));
  }
  const uint64_t digits = spread_digits(number);
  return write_digits(to, digits, std::countr_zero(digits | uint64_t{1} << 56) / 8);
}

/// Writes a minus sign if there is one, and returns the magnitude.
uint64_t write_sign(char*& to, int64_t number) {
  *to = '-';
  to += number < 0 ? 1 : 0;
  return number < 0 ? 0 - static_cast<uint64_t>(number) : number;
}

}  // namespace

Output::Output(int descriptor) : descriptor_(descriptor) { grow(max_number_bytes); }

void Output::grow(size_t size) {
  const size_t used = this->size();
  const size_t capacity = 2 * used + size;
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy_n(bytes_.get(), used, bytes.get());
  bytes_ = std::move(bytes);
  next_ = bytes_.get() + used;
  end_ = bytes_.get() + capacity;
}

void Output::put_unsigned(uint64_t number) { next_ = write_unsigned(room(max_number_bytes), number); }

void Output::put_signed(int64_t number) {
  char* to = room(max_number_bytes);
  const uint64_t magnitude = write_sign(to, number);
  next_ = write_unsigned(to, magnitude);
}

void Output::put_hexadecimal(uint64_t number) {
  char* const to = std::copy_n("0x", 2, room(max_number_bytes));
  next_ = std::to_chars(to, end_, number, 16).ptr;
}

void Output::put_real(double number, bool is_single) {
  char* const to = room(max_number_bytes);
  next_ = is_single ? std::to_chars(to, end_, static_cast<float>(number)).ptr
                    : std::to_chars(to, end_, number).ptr;
  if (std::all_of(to, next_, [](char letter) { return letter == '-' || (letter >= '0' && letter <= '9'); }))
    put(".0");
}

void Output::put_seconds(int64_t time_ns) {
  char* to = room(max_number_bytes);
  const uint64_t magnitude = write_sign(to, time_ns);
  const uint64_t fraction = magnitude % 1'000'000'000;
  to = write_unsigned(to, magnitude / 1'000'000'000);
  *to++ = '.';
  *to++ = static_cast<char>('0' + fraction / eight_digits);
  next_ = write_digits(to, spread_digits(fraction % eight_digits));
}

void Output::align_right(size_t start, size_t width) {
  const size_t length = size() - start;
  if (length >= width) return;
  room(width);
  char* const first = bytes_.get() + start;
  std::memmove(first + width - length, first, length);
  std::memset(first, ' ', width - length);
  next_ = first + width;
}

void Output::flush() {
  if (descriptor_ < 0) return;
  const std::string_view gathered = view();
  truncate(0);
  if (write_all(descriptor_, gathered)) return;
  if (errno == EPIPE) throw OutputClosed();
  throw errno_error(errno, "cannot write the output");
}

}  // namespace weft::cli
