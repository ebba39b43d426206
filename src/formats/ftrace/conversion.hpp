#pragma once

// The conversions of the kernel's printf formats, printed as trace-cmd prints them.

#include "formats/ftrace/kernel_tables.hpp"
#include "formats/ftrace/message.hpp"

namespace weft::ftrace {

/// One "%-08.3lx" or "%pI4".
struct Conversion {
  static constexpr int max_width = 4096;

  char letter = 0;             ///< 0 if the format ends in the middle.
  std::string_view extension;  ///< What follows "%p" and belongs to it: a view of the format.
  int8_t longs = 0;            ///< -2 for "hh", up to 2 for "ll".
  char sign = 0;               ///< '+', ' ' or 0.
  bool is_left_aligned = false;
  bool is_zero_padded = false;
  bool has_prefix = false;
  bool takes_width = false;
  bool takes_precision = false;
  int width = 0;
  int precision = -1;

  bool is_integer() const { return std::string_view("diuxXoc").find(letter) != std::string_view::npos; }
  bool takes_argument() const { return letter == 's' || letter == 'p' || is_integer(); }
  bool is_symbol() const { return letter == 'p' && extension.find_first_of("sSfF") == 0; }
  /// The values for a "*".
  void set_width(uint64_t argument);
  void set_precision(uint64_t argument);
};

/// Moves `format` on to its next conversion, and adds the text before that with its escapes resolved.
void take_literal(std::string_view& format, Message& message);
/// Moves `format` past the conversion that it starts with.
Conversion take_conversion(std::string_view& format);

void add_integer(Message& message, const Conversion& conversion, uint64_t value);
void add_string(Message& message, const Conversion& conversion, std::string_view text);
/// For a pointer that is not dereferenced: plain, or as a symbol.
void add_pointer(Message& message, const Conversion& conversion, uint64_t address,
                 const KernelTables& tables);
/// For a conversion that takes no argument, as its letter is unknown.
void add_unknown(Message& message, const Conversion& conversion);

void add_decimal(Message& message, uint64_t value);
/// `min_digits` is from 1 to 16.
void add_hexadecimal(Message& message, uint64_t value, size_t min_digits = 1);
/// Two digits for each byte.
void add_bytes(Message& message, Bytes bytes, std::string_view separator);

}  // namespace weft::ftrace
