// Turns the text of a print format into a PrintProgram.

#include <algorithm>

#include "formats/ftrace/expression_builder.hpp"

namespace weft::ftrace {
namespace {

/// Under "%s", an integer field is the address of a string.
Expression as_string(Expression value) {
  if (value.operation == Operation::choice) {
    for (const size_t branch : {1, 2}) value.operands[branch] = as_string(std::move(value.operands[branch]));
  }
  const bool is_integer = value.operation == Operation::field && value.field->type->bits != 0;
  return is_integer ? node(Operation::string_pointer, std::move(value)) : std::move(value);
}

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

PrintProgram compile(ExpressionParser parser) {
  const auto next_argument = [&] {
    parser.expect(",");
    return parser.expression();
  };
  PrintProgram program{std::make_unique<std::string>(parser.expression().text)};
  for (std::string_view rest = *program.format; !rest.empty();) {
    PrintStep& step = program.steps.emplace_back(take_step(rest));
    const Conversion& conversion = step.conversion;
    if (conversion.letter == 0) break;
    if (conversion.takes_width) step.width = next_argument();
    if (conversion.takes_precision) step.precision = next_argument();
    step.argument = conversion.letter == 's' ? as_string(next_argument()) : next_argument();
  }
  while (!parser.accept("")) next_argument();
  return program;
}

}  // namespace

std::optional<PrintProgram> compile_print_format(const EventFormat& format, const EventType& type,
                                                 const KernelTables& tables) {
  const std::string_view text = format.print_format;
  if (text.size() > max_print_format_bytes || !text.starts_with('"')) return std::nullopt;
  try {
    return compile({text, format, type, tables});
  } catch (const ExpressionParser::Failure&) {
    return std::nullopt;
  }
}

}  // namespace weft::ftrace
