// Turns libtraceevent's tree for a print format into a PrintProgram.

#include <event-parse.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "formats/ftrace/print_program.hpp"
#include "formats/ftrace/traceevent.hpp"

namespace weft::ftrace {
namespace {

constexpr std::pair<std::string_view, Operation> binary_operators[] = {{"&", Operation::bit_and},
                                                                       {"|", Operation::bit_or},
                                                                       {"^", Operation::bit_xor},
                                                                       {"&&", Operation::logical_and},
                                                                       {"||", Operation::logical_or},
                                                                       {"==", Operation::equal},
                                                                       {"!=", Operation::unequal},
                                                                       {"<", Operation::less},
                                                                       {"<=", Operation::less_or_equal},
                                                                       {">", Operation::greater},
                                                                       {">=", Operation::greater_or_equal},
                                                                       {"<<", Operation::shift_left},
                                                                       {">>", Operation::shift_right},
                                                                       {"+", Operation::add},
                                                                       {"-", Operation::subtract},
                                                                       {"*", Operation::multiply},
                                                                       {"/", Operation::divide},
                                                                       {"%", Operation::remainder}};

uint64_t mask_of(size_t size) { return size >= 8 ? ~uint64_t{0} : (uint64_t{1} << size * 8) - 1; }

/// The bits that a cast keeps.
uint64_t cast_mask(std::string_view type) {
  if (type.starts_with("unsigned ")) type.remove_prefix(std::strlen("unsigned "));
  if (type == "u8" || type == "s8" || type == "char") return mask_of(1);
  if (type == "u16" || type == "s16" || type == "short") return mask_of(2);
  return mask_of(type == "u32" || type == "s32" || type == "int" ? 4 : 8);
}

/// Old kernels left enumerators in their formats unresolved.
int64_t enumerator_value(const char* text) {
  if (std::isdigit(static_cast<unsigned char>(text[0])) != 0)
    return static_cast<int64_t>(std::strtoull(text, nullptr, 0));
  constexpr std::string_view softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
  const std::string_view name = text;
  if (name == "HRTIMER_NORESTART" || name == "HRTIMER_RESTART") return name == "HRTIMER_RESTART" ? 1 : 0;
  if (!name.ends_with("_SOFTIRQ")) return -1;
  const auto* const softirq = std::ranges::find(softirqs, name.substr(0, name.rfind('_')));
  return softirq == std::end(softirqs) ? -1 : softirq - softirqs;
}

Expression node(Operation operation, auto&&... operands) {
  Expression expression{.operation = operation};
  (expression.operands.push_back(std::forward<decltype(operands)>(operands)), ...);
  return expression;
}

Expression constant(uint64_t number) { return {.number = number}; }

Expression binary(Operation operation, Expression left, Expression right) {
  if (left.operation == Operation::constant && right.operation == Operation::constant) {
    return constant(apply_operator(operation, left.number, right.number));
  }
  return node(operation, std::move(left), std::move(right));
}

Expression masked(Expression value, uint64_t mask) {
  if (mask == mask_of(8)) return value;
  return binary(Operation::bit_and, std::move(value), constant(mask));
}

class Compiler {
 public:
  Compiler(const EventFormat& format, const EventType& type, const KernelTables& tables)
      : format_(format), type_(type), tables_(tables) {}

  Expression number(const tep_print_arg* argument) const {
    if (argument == nullptr) return {};
    switch (argument->type) {
      case TEP_PRINT_ATOM:
        return constant(atom_value(argument->atom.atom));
      case TEP_PRINT_FIELD:
        return on_field(argument, node(Operation::field));
      case TEP_PRINT_TYPE:
        return masked(number(argument->typecast.item), cast_mask(argument->typecast.type));
      case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return on_field(argument, node(Operation::length));
      case TEP_PRINT_OP:
        return operation(argument->op);
      default:
        return {};
    }
  }

  Expression text(const tep_print_arg* argument) const {
    if (argument == nullptr) return {};
    switch (argument->type) {
      case TEP_PRINT_ATOM:
        return {.text = argument->atom.atom};
      case TEP_PRINT_FIELD:
        if (const Field* field = declared(argument); field != nullptr && field->kind == FieldKind::integer) {
          return node(Operation::string_pointer, number(argument));
        }
        [[fallthrough]];
      case TEP_PRINT_STRING:
      case TEP_PRINT_DYNAMIC_ARRAY:
        return on_field(argument, node(Operation::field));
      case TEP_PRINT_TYPE:
        return text(argument->typecast.item);
      case TEP_PRINT_FLAGS:
        return named(Operation::flags, argument->flags.field, argument->flags.flags, argument->flags.delim);
      case TEP_PRINT_SYMBOL:
        return named(Operation::symbolic, argument->symbol.field, argument->symbol.symbols, nullptr);
      case TEP_PRINT_HEX:
      case TEP_PRINT_HEX_STR: {
        Expression expression = node(Operation::hexadecimal, number(argument->hex.size));
        expression.text = argument->type == TEP_PRINT_HEX ? " " : "";
        return on_field(argument->hex.field, std::move(expression));
      }
      case TEP_PRINT_INT_ARRAY:
        return on_field(argument->int_array.field, node(Operation::numbers, number(argument->int_array.count),
                                                        number(argument->int_array.el_size)));
      case TEP_PRINT_BITMASK:
        return on_field(argument, node(Operation::bit_mask));
      case TEP_PRINT_CPUMASK:
        return on_field(argument, node(Operation::cpu_list));
      case TEP_PRINT_OP:
        if (!is_choice(argument->op)) return {};
        return node(Operation::choice, number(argument->op.left), text(argument->op.right->op.left),
                    text(argument->op.right->op.right));
      default:
        return {};
    }
  }

  /// Gives `expression` the field that `argument` names, through any casts; nothing if there is none.
  Expression on_field(const tep_print_arg* argument, Expression expression) const {
    const Field* const field = declared(argument);
    if (field == nullptr) return {};
    expression.field = field->name == "common_pid" ? &type_.roles.tid : type_.find(field->name);
    expression.number =
        expression.operation == Operation::element ? field->element_bytes : mask_of(field->size);
    return expression.field != nullptr ? std::move(expression) : Expression();
  }

 private:
  static bool is_choice(const tep_print_arg_op& op) {
    return op.op != nullptr && op.op[0] == '?' && op.right != nullptr && op.right->type == TEP_PRINT_OP;
  }

  const Field* declared(const tep_print_arg* argument) const {
    if (argument == nullptr) return nullptr;
    switch (argument->type) {
      case TEP_PRINT_TYPE:
        return declared(argument->typecast.item);
      case TEP_PRINT_FIELD:
        return format_.find(argument->field.name);
      case TEP_PRINT_STRING:
        return format_.find(argument->string.string);
      case TEP_PRINT_BITMASK:
      case TEP_PRINT_CPUMASK:
        return format_.find(argument->bitmask.bitmask);
      case TEP_PRINT_DYNAMIC_ARRAY:
      case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return argument->dynarray.field != nullptr ? format_.find(argument->dynarray.field->name) : nullptr;
      default:
        return nullptr;
    }
  }

  uint64_t atom_value(const char* atom) const {
    const uint64_t value = std::strtoull(atom, nullptr, 0);
    const bool is_name = std::isalpha(static_cast<unsigned char>(atom[0])) != 0 || atom[0] == '_';
    return is_name ? tables_.symbols().address_of(atom) : value;
  }

  Expression operation(const tep_print_arg_op& op) const {
    const std::string_view name = op.op != nullptr ? op.op : "";
    if (is_choice(op)) {
      return node(Operation::choice, number(op.left), number(op.right->op.left), number(op.right->op.right));
    }
    if (name == "[") return on_field(op.left, node(Operation::element, number(op.right)));
    if (name == "!") return binary(Operation::equal, number(op.right), constant(0));
    if (name == "~") return binary(Operation::bit_xor, number(op.right), constant(mask_of(8)));
    for (const auto& [spelling, meaning] : binary_operators) {
      if (spelling == name) return binary(meaning, number(op.left), number(op.right));
    }
    return {};
  }

  Expression named(Operation operation, const tep_print_arg* value, const tep_print_flag_sym* names,
                   const char* separator) const {
    Expression expression = node(operation, number(value));
    if (separator != nullptr) expression.text = separator;
    for (; names != nullptr; names = names->next) {
      if (names->value != nullptr && names->str != nullptr)
        expression.names.push_back({enumerator_value(names->value), names->str});
    }
    return expression;
  }

  const EventFormat& format_;
  const EventType& type_;
  const KernelTables& tables_;
};

/// Moves `format` past its next conversion that takes an argument, or to its end.
PrintStep take_step(std::string_view& format) {
  PrintStep step;
  Message literal(step.literal);
  while (!format.empty() && !step.conversion.takes_argument()) {
    take_literal(format, literal);
    if (!format.empty()) step.conversion = take_conversion(format);
    if (!step.conversion.takes_argument()) add_unknown(literal, std::exchange(step.conversion, {}));
  }
  literal.flush();
  step.literal_bytes = step.literal.size();
  step.literal.resize(std::max(step.literal_bytes, Message::piece_bytes));
  return step;
}

}  // namespace

std::optional<PrintProgram> compile_print_format(const EventFormat& format, const EventType& type,
                                                 const KernelTables& tables) {
  const ParsedFormat parsed(format, tables.machine());
  const tep_event* const event = parsed.event();
  if (event == nullptr || (event->flags & TEP_EVENT_FL_FAILED) != 0 || event->print_fmt.format == nullptr)
    return std::nullopt;

  const Compiler compiler(format, type, tables);
  const tep_print_arg* argument = event->print_fmt.args;
  bool lacks_argument = false;
  const auto take_argument = [&] {
    lacks_argument = lacks_argument || argument == nullptr;
    return std::exchange(argument, argument != nullptr ? argument->next : nullptr);
  };
  PrintProgram program{std::make_unique<std::string>(event->print_fmt.format)};
  for (std::string_view rest = *program.format; !rest.empty();) {
    PrintStep& step = program.steps.emplace_back(take_step(rest));
    const Conversion& conversion = step.conversion;
    if (conversion.letter == 0) break;
    if (conversion.takes_width) step.width = compiler.number(take_argument());
    if (conversion.takes_precision) step.precision = compiler.number(take_argument());
    if (conversion.letter == 's') {
      step.argument = compiler.text(take_argument());
    } else if (conversion.extension.empty() || conversion.is_symbol()) {
      step.argument = compiler.number(take_argument());
    } else {
      step.argument = compiler.on_field(take_argument(), node(Operation::field));
    }
    if (AddressFormat::handles(conversion.extension))
      step.address_format = std::make_shared<AddressFormat>(conversion.extension);
  }
  if (lacks_argument) return std::nullopt;
  return program;
}

}  // namespace weft::ftrace
