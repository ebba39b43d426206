#include "wire/marker.hpp"

#include <bit>
#include <cstdio>
#include <cstring>

namespace weft::wire {
namespace {

constexpr int max_width = 4096;
constexpr int max_number_precision = 100;

bool is_one_of(char letter, const char* set) { return letter != '\0' && std::strchr(set, letter) != nullptr; }

class Message {
 public:
  Message(char* out, size_t capacity) : out_(out), capacity_(capacity) {}

  size_t length() const { return length_; }

  void add(const char* text, size_t count) {
    if (count > 0 && length_ < capacity_) std::memcpy(out_ + length_, text, count < room() ? count : room());
    length_ += count;
  }

  /// A negative width pads on the right.
  void add_padded(const char* text, size_t count, int width) {
    for (auto column = static_cast<ptrdiff_t>(count); column < width; ++column) add(" ", 1);
    add(text, count);
    for (auto column = static_cast<ptrdiff_t>(count); column < -width; ++column) add(" ", 1);
  }

  template <class Number>
  void add_number(const Conversion& conversion, const char* modifier, Number number) {
    char format[24];
    std::snprintf(format, sizeof format, "%%%s*.*%s%c", conversion.flags, modifier, conversion.letter);
    // The largest double has 309 digits before the point, and a third as many separators.
    char digits[420 + max_number_precision];
    const int limit = sizeof digits - 1;
    const int width = conversion.width < -limit || conversion.width > limit ? 0 : conversion.width;
    const int precision =
        conversion.precision < max_number_precision ? conversion.precision : max_number_precision;
    const int count = std::snprintf(digits, sizeof digits, format, width, precision, number);
    if (count > 0) add_padded(digits, count < limit ? count : limit, conversion.width);
  }

 private:
  size_t room() const { return capacity_ - length_; }

  char* out_;
  size_t capacity_;
  size_t length_ = 0;
};

double as_double(const MarkerArgument& argument) {
  if (argument.type.is_address() || argument.type.number_class() != WEFT_DETAIL_FLOATING) {
    return static_cast<double>(static_cast<int64_t>(argument.value));
  }
  if (argument.type.size() == 4) return std::bit_cast<float>(static_cast<uint32_t>(argument.value));
  return std::bit_cast<double>(argument.value);
}

void add_argument(Message& message, Conversion& conversion, const MarkerArgument& argument) {
  unsigned bits = argument.type.is_address() || argument.type.size() == 8 ? 64 : 32;
  if (conversion.narrowed_bits != 0) bits = conversion.narrowed_bits;
  const uint64_t at_top = argument.value << (64 - bits);

  if (is_one_of(conversion.letter, "di")) {
    message.add_number(conversion, "ll", static_cast<long long>(at_top) >> (64 - bits));
  } else if (is_one_of(conversion.letter, "uoxXbB")) {
    message.add_number(conversion, "ll", static_cast<unsigned long long>(at_top >> (64 - bits)));
  } else if (is_one_of(conversion.letter, "aAeEfFgG")) {
    message.add_number(conversion, "", as_double(argument));
  } else if (conversion.letter == 'c') {
    const auto letter = static_cast<char>(argument.value);
    message.add_padded(&letter, 1, conversion.width);
  } else if (conversion.letter == 's' && !conversion.is_long && argument.type.is_address()) {
    const bool is_cut =
        conversion.precision >= 0 && argument.text_length > static_cast<size_t>(conversion.precision);
    message.add_padded(argument.text, is_cut ? conversion.precision : argument.text_length, conversion.width);
  } else if (conversion.letter != 'n') {
    char address[24] = "(nil)";
    if (argument.value != 0) {
      std::snprintf(address, sizeof address, "%#llx", static_cast<unsigned long long>(argument.value));
    }
    message.add_padded(address, std::strlen(address), conversion.width);
  }
}

int bounded(uint64_t value, int limit) {
  const auto number = static_cast<int32_t>(value);
  return number < -limit ? -limit : number > limit ? limit : number;
}

}  // namespace

int ConversionScanner::number() {
  int value = 0;
  for (; peek() >= '0' && peek() <= '9'; ++position_) {
    if (value < 100'000'000) value = value * 10 + (peek() - '0');
  }
  return value;
}

/// The N of a following "N$", or 0.
unsigned ConversionScanner::explicit_argument() {
  const char* const start = position_;
  const int index = number();
  if (index > 0 && peek() == '$') {
    ++position_;
    return index;
  }
  position_ = start;
  return 0;
}

unsigned ConversionScanner::starred_argument() {
  if (peek() != '*') return 0;
  ++position_;
  const unsigned index = explicit_argument();
  return index != 0 ? index : ++last_argument_;
}

bool ConversionScanner::next(Conversion& conversion) {
  while (position_ < end_ && *position_ != '%') ++position_;
  if (position_ == end_) return false;
  conversion = {.begin = position_++, .precision = -1};
  conversion.argument = explicit_argument();
  for (size_t count = 0; is_one_of(peek(), "-+ #0'"); ++position_) {
    if (std::strchr(conversion.flags, peek()) == nullptr) conversion.flags[count++] = peek();
  }
  conversion.width_argument = starred_argument();
  conversion.width = bounded(number(), max_width);
  if (peek() == '.') {
    ++position_;
    conversion.precision_argument = starred_argument();
    conversion.precision = number();
  }
  for (; is_one_of(peek(), "hlLqjzZt"); ++position_) {
    if (peek() == 'h') conversion.narrowed_bits = conversion.narrowed_bits == 0 ? 16 : 8;
    if (peek() == 'l') conversion.is_long = true;
  }
  conversion.letter = peek();
  if (position_ < end_) ++position_;
  if (!is_one_of(conversion.letter, "diuoxXbBaAeEfFgGcspn")) {
    conversion.argument = 0;
  } else if (conversion.argument == 0) {
    conversion.argument = ++last_argument_;
  }
  conversion.end = position_;
  return true;
}

size_t format_marker(const MarkerArgument* arguments, unsigned count, int error_number, char* out,
                     size_t capacity) {
  Message message(out, capacity);
  const char* copied = arguments[0].text;
  const char* const end = copied + arguments[0].text_length;
  const auto exists = [count](unsigned argument) { return argument != 0 && argument < count; };
  ConversionScanner scanner(copied, arguments[0].text_length);
  for (Conversion conversion{}; scanner.next(conversion); copied = conversion.end) {
    message.add(copied, conversion.begin - copied);
    if (exists(conversion.width_argument)) {
      conversion.width = bounded(arguments[conversion.width_argument].value, max_width);
    }
    if (exists(conversion.precision_argument)) {
      conversion.precision = static_cast<int32_t>(arguments[conversion.precision_argument].value);
    }
    if (conversion.width > 0 && std::strchr(conversion.flags, '-') != nullptr)
      conversion.width = -conversion.width;

    if (exists(conversion.argument)) {
      add_argument(message, conversion, arguments[conversion.argument]);
    } else if (conversion.letter == '%') {
      message.add("%", 1);
    } else if (const char* const meaning =
                   conversion.letter == 'm' ? ::strerrordesc_np(error_number) : nullptr) {
      message.add_padded(meaning, std::strlen(meaning), conversion.width);
    } else {
      message.add(conversion.begin, conversion.end - conversion.begin);
    }
  }
  message.add(copied, end - copied);
  return message.length();
}

}  // namespace weft::wire
