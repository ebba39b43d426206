#pragma once

// An event's "print fmt", compiled. It reads the event through the model, so it serves trace.dat and CTF
// alike, and no record can make it read out of bounds.

#include <memory>
#include <utility>
#include <vector>
#include <weft/event.hpp>

#include "formats/ftrace/conversion.hpp"
#include "formats/ftrace/event_format.hpp"

namespace weft::ftrace {

enum class Operation : uint8_t {
  // Numbers. As in trace-cmd, all are unsigned and of 64 bits, and a field is not sign-extended.
  constant,  ///< `number`; as a string, `text`.
  field,     ///< `field`, masked with `number`.
  length,    ///< The bytes in `field`.
  element,   ///< `field`[first], where each element has `number` bytes.
  choice,    ///< first ? second : third
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
  equal,
  unequal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  shift_left,
  shift_right,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  // Strings; as numbers they are 0.
  string_pointer,  ///< `field` holds the address of one of the kernel's constant strings.
  flags,           ///< The `names` whose bits are in first, joined by `text`.
  symbolic,        ///< The one of `names` that equals first.
  hexadecimal,     ///< The first `first` bytes of `field`, joined by `text`.
  numbers,         ///< `first` numbers of `second` bytes, from `field`.
  bit_mask,        ///< `field` as "00000000,000000f0".
  cpu_list,        ///< `field` as "4-7".
};

struct Expression {
  struct Name {
    int64_t value;  ///< -1 for an enumerator that the format does not define.
    std::string text;
  };

  Operation operation = Operation::constant;
  uint64_t number = 0;
  const weft::Field* field = nullptr;
  /// A short cut for a number of 4 or 8 bytes that lies in the record as it is; otherwise the size is 0.
  uint32_t direct_offset = 0;
  uint32_t direct_bytes = 0;
  int height = 0;
  uint64_t later_terms = 0;  ///< For a constant that was written "A | B | C", B | C.
  std::vector<Expression> operands;
  std::string text;
  std::vector<Name> names;
};

uint64_t apply_operator(Operation operation, uint64_t left, uint64_t right);

/// Some text, and then a conversion.
struct PrintStep {
  std::string literal;  ///< Padded to Message::piece_bytes, so that it can be copied at a fixed size.
  size_t literal_bytes = 0;
  Conversion conversion;
  Expression argument, width, precision;
};

struct PrintProgram {
  std::unique_ptr<std::string> format;  ///< What the conversions' views are of.
  std::vector<PrintStep> steps;

  void run(const Event& event, const KernelTables& tables, Message& message) const;
};

/// Empty if the format cannot be parsed, or is past the limits on size and nesting.
std::optional<PrintProgram> compile_print_format(const EventFormat& format, const EventType& type,
                                                 const KernelTables& tables);

/// The bytes of an array or string, as the kernel stored them. They expire with the event.
Bytes bytes_of(const Value& value);

}  // namespace weft::ftrace
