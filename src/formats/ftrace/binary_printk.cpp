#include "formats/ftrace/binary_printk.hpp"

#include <algorithm>
#include <cctype>

namespace weft::ftrace {
namespace {

/// Numbers are aligned to their size, or to 4 bytes if they have 8. What is missing reads as 0 or "".
class Arguments {
 public:
  Arguments(Bytes bytes, Machine machine) : bytes_(bytes), machine_(machine) {}

  uint64_t take_number(size_t size) {
    const size_t alignment = std::min<size_t>(size, 4);
    const size_t start = (used_ + alignment - 1) / alignment * alignment;
    used_ = std::min(start + size, bytes_.size());
    return start + size <= bytes_.size() ? machine_.load_unsigned(bytes_.data() + start, size) : 0;
  }

  std::string_view take_string() {
    const std::string_view text = as_c_string(bytes_.subspan(used_));
    used_ = std::min(used_ + text.size() + 1, bytes_.size());
    return text;
  }

  bool looks_like_string() const {
    return used_ < bytes_.size() && std::isprint(static_cast<int>(bytes_[used_])) != 0;
  }

 private:
  Bytes bytes_;
  Machine machine_;
  size_t used_ = 0;
};

size_t integer_bytes(const Conversion& conversion, Machine machine) {
  if (conversion.letter == 'c') return 1;
  if (conversion.longs > 0) return conversion.longs == 1 ? machine.long_bytes : 8;
  return 4 >> -conversion.longs;
}

bool starts_with_alphanumeric(std::string_view text) {
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text[0])) != 0;
}

/// Whether a "%p" is of a kind that reads what it points to, given the text after it.
bool is_dereferenced(const Conversion& conversion, std::string_view rest) {
  if (conversion.is_symbol()) return conversion.extension == "f" && rest.starts_with('w');
  return !conversion.extension.empty() || (starts_with_alphanumeric(rest) && rest.find_first_of("xKe") != 0);
}

}  // namespace

void add_binary_printk(Message& message, uint64_t caller, uint64_t format_address, Bytes arguments,
                       const KernelTables& tables) {
  add_pointer(message, {.letter = 'p', .extension = "s"}, caller, tables);
  message.add(": ");
  const std::string* const stored = tables.string_at(format_address);
  if (stored == nullptr) {
    message.add("(NO FORMAT FOUND at ");
    add_hexadecimal(message, format_address);
    message.add(')');
    return;
  }
  Arguments packed(arguments, tables.machine());
  std::string_view format = *stored;
  for (take_literal(format, message); !format.empty() && !message.is_full(); take_literal(format, message)) {
    Conversion conversion = take_conversion(format);
    if (conversion.takes_width) conversion.set_width(packed.take_number(4));
    if (conversion.takes_precision) conversion.set_precision(packed.take_number(4));
    if (conversion.is_integer()) {
      add_integer(message, conversion, packed.take_number(integer_bytes(conversion, tables.machine())));
    } else if (conversion.letter == 's') {
      add_string(message, conversion, packed.take_string());
    } else if (conversion.letter != 'p') {
      add_unknown(message, conversion);
    } else if (is_dereferenced(conversion, format) && packed.looks_like_string()) {
      // The kernel formats these when it records them. Before 4.16 it stored the pointer.
      message.add(packed.take_string());
      while (starts_with_alphanumeric(format)) format.remove_prefix(1);
    } else {
      add_pointer(message, conversion, packed.take_number(tables.machine().long_bytes), tables);
    }
  }
}

}  // namespace weft::ftrace
