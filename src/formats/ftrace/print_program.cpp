#include "formats/ftrace/print_program.hpp"

#include <algorithm>

#include "formats/ftrace/address_format.hpp"

namespace weft::ftrace {
namespace {

class Evaluator {
 public:
  Evaluator(const Event& event, const KernelTables& tables, Message& message)
      : event_(event), tables_(tables), message_(message) {}

  void add_conversion(const PrintStep& step, const Conversion& conversion) {
    if (conversion.letter == 's') {
      add_text(conversion, step.argument);
    } else if (conversion.letter != 'p') {
      add_integer(message_, conversion, number(step.argument));
    } else if (is_address_format(conversion.extension)) {
      add_address(message_, conversion.extension, bytes(step.argument), tables_.machine());
    } else if (conversion.extension.starts_with('h')) {
      const std::string_view style = conversion.extension.substr(1);
      add_bytes(message_,
                first_of(bytes(step.argument), std::max(conversion.width, conversion.takes_width ? 0 : 1)),
                style == "C"   ? ":"
                : style == "D" ? "-"
                : style == "N" ? ""
                               : " ");
    } else {
      add_pointer(message_, conversion, number(step.argument), tables_);
    }
  }

  [[gnu::always_inline]] uint64_t number(const Expression& expression) const {
    const detail::Record& record = event_.record();
    if (expression.direct_bytes != 0 && expression.direct_offset + expression.direct_bytes <= record.size) {
      const std::byte* const stored = record.data + expression.direct_offset;
      return expression.direct_bytes == 8 ? load<uint64_t>(stored) : load<uint32_t>(stored);
    }
    return expression.operation == Operation::constant ? expression.number : computed(expression);
  }

 private:
  static Bytes first_of(Bytes bytes, uint64_t count) {
    return bytes.first(std::min<uint64_t>(count, bytes.size()));
  }

  Bytes bytes(const Expression& expression) const {
    return expression.field != nullptr ? bytes_of(event_.value(*expression.field)) : Bytes();
  }

  uint64_t array_as_number(const Value& value) const {
    const Bytes stored = bytes_of(value);
    const bool is_integer_sized = stored.size() <= 8 && std::has_single_bit(stored.size());
    return is_integer_sized ? tables_.machine().load_unsigned(stored.data(), stored.size()) : 0;
  }

  [[gnu::noinline]] uint64_t computed(const Expression& expression) const {
    const std::vector<Expression>& operands = expression.operands;
    if (expression.operation == Operation::field) {
      const Value value = event_.value(*expression.field);
      return value.is_integer() ? value.bits() & expression.number : array_as_number(value);
    }
    if (expression.operation == Operation::length) return bytes(expression).size();
    if (expression.operation == Operation::choice) return number(operands[number(operands[0]) != 0 ? 1 : 2]);
    if (expression.operation == Operation::element) {
      const Bytes array = bytes(expression);
      const uint64_t index = number(operands[0]);
      const uint64_t size = expression.number;
      if (index >= array.size() >> std::countr_zero(size)) return 0;
      return tables_.machine().load_unsigned(array.data() + index * size, size);
    }
    if (expression.operation > Operation::remainder) return 0;
    return apply_operator(expression.operation, number(operands[0]), number(operands[1]));
  }

  void add_text(const Conversion& conversion, const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.operation) {
      case Operation::constant:
        return add_string(message_, conversion, expression.text);
      case Operation::field: {
        const Value value = event_.value(*expression.field);
        return add_string(message_, conversion,
                          value.kind() == Kind::string ? value.text() : as_c_string(bytes_of(value)));
      }
      case Operation::choice:
        return add_text(conversion, operands[number(operands[0]) != 0 ? 1 : 2]);
      case Operation::string_pointer: {
        const uint64_t address = number(operands[0]);
        const std::string* const text = tables_.string_at(address);
        return text != nullptr ? message_.add(*text) : add_hexadecimal(message_, address);
      }
      case Operation::flags:
        return add_flags(conversion, expression);
      case Operation::symbolic: {
        const uint64_t value = number(operands[0]);
        const auto name =
            std::ranges::find(expression.names, static_cast<int64_t>(value), &Expression::Name::value);
        return name != expression.names.end() ? add_string(message_, conversion, name->text)
                                              : add_unnamed(value);
      }
      case Operation::hexadecimal:
        return add_bytes(message_, first_of(bytes(expression), number(operands[0])), expression.text);
      case Operation::numbers:
        return add_numbers(bytes(expression), number(operands[0]), number(operands[1]));
      case Operation::bit_mask:
        return add_bit_mask(bytes(expression));
      case Operation::cpu_list:
        return add_cpu_list(bytes(expression));
      default:
        return;
    }
  }

  void add_unnamed(uint64_t value) {
    message_.add("0x");
    add_hexadecimal(message_, value);
  }

  void add_flags(const Conversion& conversion, const Expression& expression) {
    uint64_t left = number(expression.operands[0]);
    std::string_view separator;
    for (const auto& [mask, text] : expression.names) {
      if (left == 0 && mask < 0) return add_string(message_, conversion, text);
      if (mask <= 0 || (left & mask) != static_cast<uint64_t>(mask)) continue;
      message_.add(std::exchange(separator, expression.text));
      add_string(message_, conversion, text);
      left &= ~mask;
    }
    if (left == 0) return;
    message_.add(separator);
    add_unnamed(left);
  }

  void add_numbers(Bytes array, uint64_t count, uint64_t size) {
    if (size > 8 || !std::has_single_bit(size)) size = 1;
    for (size_t index = 0; index < std::min(count, array.size() / size); ++index) {
      if (index > 0) message_.add(' ');
      add_decimal(message_, tables_.machine().load_unsigned(array.data() + index * size, size));
    }
  }

  /// A mask is an array of longs, with bit 0 in the first.
  uint8_t mask_byte(Bytes mask, size_t index) const {
    const Machine machine = tables_.machine();
    if (machine.is_big_endian() && mask.size() % machine.long_bytes == 0) index ^= machine.long_bytes - 1U;
    return static_cast<uint8_t>(mask[index]);
  }

  void add_bit_mask(Bytes mask) {
    for (size_t index = mask.size(); index-- > 0;) {
      add_hexadecimal(message_, mask_byte(mask, index), 2);
      if (index % 4 == 0 && index > 0) message_.add(',');
    }
  }

  void add_cpu_list(Bytes mask) {
    const auto has = [&](size_t cpu) {
      return cpu < mask.size() * 8 && (mask_byte(mask, cpu / 8) >> cpu % 8 & 1) != 0;
    };
    std::string_view separator;
    for (size_t cpu = 0; cpu < mask.size() * 8; ++cpu) {
      if (!has(cpu)) continue;
      message_.add(std::exchange(separator, ","));
      add_decimal(message_, cpu);
      if (!has(cpu + 1)) continue;
      while (has(cpu + 1)) ++cpu;
      message_.add('-');
      add_decimal(message_, cpu);
    }
  }

  const Event& event_;
  const KernelTables& tables_;
  Message& message_;
};

}  // namespace

Bytes bytes_of(const Value& value) {
  if (value.kind() == Kind::string) return std::as_bytes(std::span(value.text()));
  if (value.kind() != Kind::array || value.packed_data() == nullptr) return {};
  return {value.packed_data(), value.size() * (value.type()->element->bits / 8)};
}

uint64_t apply_operator(Operation operation, uint64_t left, uint64_t right) {
  switch (operation) {
    case Operation::bit_and:
      return left & right;
    case Operation::bit_or:
      return left | right;
    case Operation::bit_xor:
      return left ^ right;
    case Operation::logical_and:
      return left != 0 && right != 0;
    case Operation::logical_or:
      return left != 0 || right != 0;
    case Operation::equal:
      return left == right;
    case Operation::unequal:
      return left != right;
    case Operation::less:
      return left < right;
    case Operation::less_or_equal:
      return left <= right;
    case Operation::greater:
      return left > right;
    case Operation::greater_or_equal:
      return left >= right;
    case Operation::shift_left:
      return left << (right & 63);
    case Operation::shift_right:
      return left >> (right & 63);
    case Operation::add:
      return left + right;
    case Operation::subtract:
      return left - right;
    case Operation::multiply:
      return left * right;
    case Operation::divide:
      return right != 0 ? left / right : 0;
    case Operation::remainder:
      return right != 0 ? left % right : 0;
    default:
      return 0;
  }
}

void PrintProgram::run(const Event& event, const KernelTables& tables, Message& message) const {
  Evaluator evaluator(event, tables, message);
  for (const PrintStep& step : steps) {
    if (step.literal_bytes <= Message::piece_bytes) {
      std::memcpy(message.room(), step.literal.data(), Message::piece_bytes);
      message.advance(step.literal_bytes);
    } else {
      message.add(step.literal);
    }
    if (step.conversion.letter == 0 || message.is_full()) return;
    if (!step.conversion.takes_width && !step.conversion.takes_precision) {
      evaluator.add_conversion(step, step.conversion);
      continue;
    }
    Conversion conversion = step.conversion;
    if (conversion.takes_width) conversion.set_width(evaluator.number(step.width));
    if (conversion.takes_precision) conversion.set_precision(evaluator.number(step.precision));
    evaluator.add_conversion(step, conversion);
  }
}

}  // namespace weft::ftrace
