#pragma once

// printf for markers, over arguments whose types are known. Unlike the C library's, it is safe with any
// format: it never follows a pointer, and writes nothing for %n.

#include <cstddef>
#include <cstdint>

#include "wire/site.hpp"

namespace weft::wire {

/// One `%...` of a format. Arguments are numbered from 1, and 0 means none.
struct Conversion {
  const char* begin;
  const char* end;
  char flags[8];
  int width;
  int precision;  ///< Negative if absent.
  unsigned width_argument;
  unsigned precision_argument;
  unsigned argument;
  unsigned narrowed_bits;  ///< 8 for `hh`, 16 for `h`, otherwise 0.
  bool is_long;
  char letter;
};

class ConversionScanner {
 public:
  ConversionScanner(const char* format, size_t length) : position_(format), end_(format + length) {}
  bool next(Conversion& conversion);

 private:
  char peek() const { return position_ < end_ ? *position_ : '\0'; }
  int number();
  unsigned explicit_argument();
  unsigned starred_argument();

  const char* position_;
  const char* end_;
  unsigned last_argument_ = 0;
};

struct MarkerArgument {
  FieldType type;
  uint64_t value;
  const char* text;  ///< What was copied from the address in `value`.
  size_t text_length;
};

/// Formats a marker whose format is the text of arguments[0]. Returns the length of the whole message, of
/// which at most `capacity` bytes are stored, with no NUL.
size_t format_marker(const MarkerArgument* arguments, unsigned count, int error_number, char* out,
                     size_t capacity);

}  // namespace weft::wire
