#include "formats/ftrace/conversion.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace weft::ftrace {
namespace {

bool is_one_of(std::string_view text, size_t at, std::string_view letters) {
  return at < text.size() && letters.find(text[at]) != std::string_view::npos;
}

int take_count(std::string_view& format, bool& is_argument) {
  is_argument = format.starts_with('*');
  if (is_argument) format.remove_prefix(1);
  int count = 0;
  for (; is_one_of(format, 0, "0123456789"); format.remove_prefix(1)) {
    count = std::min(count * 10 + (format[0] - '0'), Conversion::max_width);
  }
  return count;
}

size_t extension_length(std::string_view text) {
  if (is_one_of(text, 0, "sSfF")) return 1;
  if (is_one_of(text, 0, "mM")) return is_one_of(text, 1, "RF") ? 2 : 1;
  if (is_one_of(text, 0, "U")) return is_one_of(text, 1, "LlBb") ? 2 : 1;
  if (is_one_of(text, 0, "h")) return is_one_of(text, 1, "CDN") ? 2 : 1;
  if (!is_one_of(text, 0, "iI") || !is_one_of(text, 1, "46S")) return 0;
  size_t length = 2;
  while (text[1] == 'S' && length < 5 && is_one_of(text, length, "pfs")) ++length;
  if (text[1] != '6' && is_one_of(text, length, "hnlb")) ++length;
  if (text[1] != '4' && is_one_of(text, length, "c")) ++length;
  return length;
}

/// The hexadecimal digits of a 32-bit number, as they are to lie in memory.
uint64_t eight_digits(uint64_t value) {
  constexpr uint64_t each_byte = 0x0101010101010101;
  value = (value | value << 16) & 0x0000ffff0000ffff;
  value = (value | value << 8) & 0x00ff00ff00ff00ff;
  value = (value | value << 4) & 15 * each_byte;
  const uint64_t is_letter = (value + 6 * each_byte) >> 4 & each_byte;
  value += '0' * each_byte + is_letter * ('a' - '0' - 10);
  return std::endian::native == std::endian::little ? __builtin_bswap64(value) : value;
}

[[gnu::noinline]] void add_padded_integer(Message& message, const Conversion& conversion, uint64_t magnitude,
                                          char sign) {
  const char letter = conversion.letter;
  const int base = letter == 'x' || letter == 'X' ? 16 : letter == 'o' ? 8 : 10;
  char digits[24];
  char* end = std::to_chars(digits, std::end(digits), magnitude, base).ptr;
  if (magnitude == 0 && conversion.precision == 0) end = digits;
  if (letter == 'X')
    std::transform(digits, end, digits, [](char digit) { return digit >= 'a' ? digit - ' ' : digit; });
  const auto length = static_cast<int>(end - digits);
  int zeros = std::max(conversion.precision - length, 0);
  if (conversion.has_prefix && base == 8 && zeros == 0 && (magnitude != 0 || length == 0)) zeros = 1;
  std::string_view prefix(&sign, sign != 0 ? 1 : 0);
  if (conversion.has_prefix && base == 16 && magnitude != 0) prefix = letter == 'X' ? "0X" : "0x";
  int blanks = std::max(conversion.width - static_cast<int>(prefix.size()) - zeros - length, 0);
  if (conversion.is_zero_padded && !conversion.is_left_aligned && conversion.precision < 0) {
    zeros += std::exchange(blanks, 0);
  }
  if (!conversion.is_left_aligned) message.add(blanks, ' ');
  message.add(prefix);
  message.add(zeros, '0');
  message.add({digits, end});
  if (conversion.is_left_aligned) message.add(blanks, ' ');
}

}  // namespace

void Conversion::set_width(uint64_t argument) {
  const int count = std::clamp(static_cast<int>(argument), -max_width, max_width);
  is_left_aligned = is_left_aligned || count < 0;
  width = std::abs(count);
}

void Conversion::set_precision(uint64_t argument) {
  precision = std::clamp(static_cast<int>(argument), -1, letter == 's' ? INT32_MAX : max_width);
}

void take_literal(std::string_view& format, Message& message) {
  while (!format.empty() && (format[0] != '%' || format.starts_with("%%"))) {
    const bool is_pair = format.size() > 1 && (format[0] == '%' || format[0] == '\\');
    const char letter = format[is_pair ? 1 : 0];
    const size_t control = is_pair ? std::string_view("ntr").find(letter) : std::string_view::npos;
    message.add(control == std::string_view::npos ? letter : "\n\t\r"[control]);
    format.remove_prefix(is_pair ? 2 : 1);
  }
}

Conversion take_conversion(std::string_view& format) {
  Conversion conversion;
  for (format.remove_prefix(1); is_one_of(format, 0, "-0#+ "); format.remove_prefix(1)) {
    conversion.is_left_aligned |= format[0] == '-';
    conversion.is_zero_padded |= format[0] == '0';
    conversion.has_prefix |= format[0] == '#';
    if (format[0] == '+' || (format[0] == ' ' && conversion.sign == 0)) conversion.sign = format[0];
  }
  conversion.width = take_count(format, conversion.takes_width);
  if (format.starts_with('.')) {
    format.remove_prefix(1);
    conversion.precision = take_count(format, conversion.takes_precision);
  }
  for (; is_one_of(format, 0, "hlLzZt"); format.remove_prefix(1)) {
    const int step = format[0] == 'h' ? -1 : format[0] == 'L' ? 2 : 1;
    conversion.longs = static_cast<int8_t>(std::clamp(conversion.longs + step, -2, 2));
  }
  if (format.empty()) return conversion;
  conversion.letter = format[0];
  format.remove_prefix(1);
  if (conversion.letter == 'p') conversion.extension = format.substr(0, extension_length(format));
  format.remove_prefix(conversion.extension.size());
  return conversion;
}

void add_decimal(Message& message, uint64_t value) {
  char* const room = message.room();
  message.advance(std::to_chars(room, room + Message::piece_bytes, value).ptr - room);
}

void add_hexadecimal(Message& message, uint64_t value, size_t min_digits) {
  const size_t length = std::max<size_t>((std::bit_width(value) + 3) / 4, min_digits);
  char* const room = message.room();
  // All sixteen digits, without a branch; those past `length` are overwritten later.
  value <<= 64 - 4 * length;
  store(store(reinterpret_cast<std::byte*>(room), eight_digits(value >> 32)),
        eight_digits(value & 0xffffffff));
  message.advance(length);
}

void add_bytes(Message& message, Bytes bytes, std::string_view separator) {
  for (size_t index = 0; index < bytes.size(); ++index) {
    if (index > 0) message.add(separator);
    add_hexadecimal(message, static_cast<uint8_t>(bytes[index]), 2);
  }
}

void add_integer(Message& message, const Conversion& conversion, uint64_t value) {
  const char letter = conversion.letter;
  const unsigned unused_bits = conversion.longs > 0 ? 0 : 64 - (32 >> -conversion.longs);
  value <<= unused_bits;
  char sign = 0;
  if (letter == 'd' || letter == 'i') {
    const int64_t number = static_cast<int64_t>(value) >> unused_bits;
    sign = number < 0 ? '-' : conversion.sign;
    value = number < 0 ? -static_cast<uint64_t>(number) : number;
  } else {
    value >>= unused_bits;
  }
  const bool is_plain = conversion.precision < 0 && !conversion.has_prefix;
  if (is_plain && conversion.width == 0 && (letter == 'd' || letter == 'u')) {
    if (sign != 0) message.add(sign);
    add_decimal(message, value);
  } else if (is_plain && letter == 'x' &&
             (conversion.width == 0 ||
              (conversion.is_zero_padded && !conversion.is_left_aligned && conversion.width <= 16))) {
    add_hexadecimal(message, value, std::max(conversion.width, 1));
  } else if (letter == 'c') {
    const auto character = static_cast<char>(value);
    add_string(message, conversion, {&character, character != 0 ? 1U : 0U});
  } else {
    add_padded_integer(message, conversion, value, sign);
  }
}

void add_string(Message& message, const Conversion& conversion, std::string_view text) {
  if (conversion.precision >= 0) text = text.substr(0, conversion.precision);
  const size_t blanks = conversion.width - std::min<size_t>(conversion.width, text.size());
  if (!conversion.is_left_aligned) message.add(blanks, ' ');
  message.add(text);
  if (conversion.is_left_aligned) message.add(blanks, ' ');
}

void add_pointer(Message& message, const Conversion& conversion, uint64_t address,
                 const KernelTables& tables) {
  const bool is_symbol = conversion.is_symbol();
  if (const KernelSymbols::Symbol* const symbol = is_symbol ? tables.symbols().find(address) : nullptr) {
    message.add(symbol->name);
    if (conversion.extension[0] == 's' || conversion.extension[0] == 'f') return;
    message.add('+');
    address -= symbol->address;
  } else if (address == 0 && !is_symbol) {
    message.add("(nil)");
    return;
  }
  message.add("0x");
  add_hexadecimal(message, address);
}

void add_unknown(Message& message, const Conversion& conversion) {
  if (conversion.letter == 0) return;
  message.add('>');
  message.add(conversion.letter);
  message.add('<');
}

}  // namespace weft::ftrace
