#pragma once

// Makes the nodes of an expression, with constants folded. These throw ExpressionParser::Failure.

#include <algorithm>

#include "formats/ftrace/expression_parser.hpp"

namespace weft::ftrace {

inline Expression constant(uint64_t number) { return {.number = number}; }
inline uint64_t mask_of(size_t size) { return size >= 8 ? ~uint64_t{0} : (uint64_t{1} << size * 8) - 1; }

Expression node(Operation operation, auto&&... operands) {
  Expression result{.operation = operation};
  (result.operands.push_back(std::forward<decltype(operands)>(operands)), ...);
  for (const Expression& operand : result.operands)
    result.height = std::max(result.height, operand.height + 1);
  if (result.height > max_expression_depth) throw ExpressionParser::Failure();
  return result;
}

/// Makes `expression` read the same field as `source`. Returns an empty expression if `source` is not a
/// field.
inline Expression on_field_of(const Expression& source, Expression expression) {
  expression.field = source.field;
  return source.operation == Operation::field ? std::move(expression) : Expression();
}

inline Expression combine(Operation operation, Expression left, Expression right) {
  if (left.operation == Operation::constant && right.operation == Operation::constant) {
    Expression folded = constant(apply_operator(operation, left.number, right.number));
    if (operation == Operation::bit_or) folded.later_terms = left.later_terms | right.number;
    return folded;
  }
  // trace-cmd parses "x & (A | B)" as "x & A | B". Do the same, so that messages such as timer_start's match
  // its output.
  if (operation == Operation::bit_and && right.later_terms != 0) {
    const uint64_t later_terms = std::exchange(right.later_terms, 0);
    return node(Operation::bit_or, node(operation, std::move(left), std::move(right)), constant(later_terms));
  }
  return node(operation, std::move(left), std::move(right));
}

/// Lets the evaluator read the `index`th number of the field straight from the record, where it can.
inline void add_direct_read(Expression& expression, const Type& number, uint64_t index) {
  const detail::Place& place = expression.field->place;
  const uint32_t size = number.bits / 8;
  const bool is_fixed = place.how == detail::Place::plain_integer || place.how == detail::Place::fixed;
  if (!is_fixed || number.swapped || (size != 4 && size != 8) || index >= place.size / size) return;
  expression.direct_offset = static_cast<uint32_t>(place.offset + index * size);
  expression.direct_bytes = size;
}

inline Expression element_of(const Expression& array, Expression index) {
  Expression element = on_field_of(array, node(Operation::element, std::move(index)));
  if (element.field == nullptr) return element;
  const TypePointer& number = element.field->type->element;
  element.number = number && std::has_single_bit(number->bits / 8U) ? number->bits / 8 : 1;
  if (number && element.operands[0].operation == Operation::constant)
    add_direct_read(element, *number, element.operands[0].number);
  return element;
}

}  // namespace weft::ftrace
