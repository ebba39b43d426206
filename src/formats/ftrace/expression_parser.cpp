#include "formats/ftrace/expression_parser.hpp"

#include <algorithm>
#include <cctype>

#include "formats/ftrace/expression_builder.hpp"

namespace weft::ftrace {
namespace {

/// Limits the lookups of symbols by name, since each one searches the whole table.
constexpr int max_symbol_lookups = 64;

struct BinaryOperator {
  std::string_view token;
  Operation operation;
  int precedence;
};

constexpr BinaryOperator binary_operators[] = {{"||", Operation::logical_or, 1},
                                               {"&&", Operation::logical_and, 2},
                                               {"|", Operation::bit_or, 3},
                                               {"^", Operation::bit_xor, 4},
                                               {"&", Operation::bit_and, 5},
                                               {"==", Operation::equal, 6},
                                               {"!=", Operation::unequal, 6},
                                               {"<", Operation::less, 7},
                                               {"<=", Operation::less_or_equal, 7},
                                               {">", Operation::greater, 7},
                                               {">=", Operation::greater_or_equal, 7},
                                               {"<<", Operation::shift_left, 8},
                                               {">>", Operation::shift_right, 8},
                                               {"+", Operation::add, 9},
                                               {"-", Operation::subtract, 9},
                                               {"*", Operation::multiply, 10},
                                               {"/", Operation::divide, 10},
                                               {"%", Operation::remainder, 10}};

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}
bool is_number(std::string_view token) { return !token.empty() && token[0] >= '0' && token[0] <= '9'; }
bool is_name(std::string_view token) {
  return !token.empty() && is_word_letter(token[0]) && !is_number(token);
}

/// The bytes that a cast keeps, by trace-cmd's short list of types.
size_t cast_bytes(std::string_view type) {
  if (type.starts_with("unsigned ")) type.remove_prefix(std::strlen("unsigned "));
  if (type == "u8" || type == "s8" || type == "char") return 1;
  if (type == "u16" || type == "s16" || type == "short") return 2;
  return type == "u32" || type == "s32" || type == "int" ? 4 : 8;
}

/// Old kernels left enumerators in their tables unresolved.
int64_t enumerator_value(std::string_view name) {
  constexpr std::string_view softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
  if (name == "HRTIMER_NORESTART" || name == "HRTIMER_RESTART") return name == "HRTIMER_RESTART" ? 1 : 0;
  if (!name.ends_with("_SOFTIRQ")) return -1;
  const auto* const softirq = std::ranges::find(softirqs, name.substr(0, name.rfind('_')));
  return softirq == std::end(softirqs) ? -1 : softirq - softirqs;
}

}  // namespace

std::string_view ExpressionParser::peek() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  if (rest_.empty()) return {};
  size_t size = 1;
  if (rest_[0] == '"' || rest_[0] == '\'') {
    while (size < rest_.size() && rest_[size] != rest_[0]) size += rest_[size] == '\\' ? 2 : 1;
    if (++size > rest_.size()) throw Failure();
  } else if (is_word_letter(rest_[0])) {
    while (size < rest_.size() && is_word_letter(rest_[size])) ++size;
  } else if (const std::string_view pair = rest_.substr(0, 2);
             pair == "->" || std::ranges::count(binary_operators, pair, &BinaryOperator::token) != 0) {
    size = 2;
  }
  return rest_.substr(0, size);
}

std::string_view ExpressionParser::take() {
  const std::string_view token = peek();
  rest_.remove_prefix(token.size());
  return token;
}

bool ExpressionParser::accept(std::string_view token) { return peek() == token && take() == token; }

void ExpressionParser::expect(std::string_view token) {
  if (!accept(token)) throw Failure();
}

Expression ExpressionParser::expression() {
  if (++depth_ > max_expression_depth) throw Failure();
  Expression value = binary(1);
  if (accept("?")) {
    Expression if_true = expression();
    expect(":");
    Expression if_false = expression();
    const bool is_known = value.operation == Operation::constant;
    value = is_known ? std::move(value.number != 0 ? if_true : if_false)
                     : node(Operation::choice, std::move(value), std::move(if_true), std::move(if_false));
  }
  --depth_;
  return value;
}

Expression ExpressionParser::binary(int min_precedence) {
  Expression left = unary();
  for (;;) {
    const auto* const next = std::ranges::find(binary_operators, peek(), &BinaryOperator::token);
    if (next == std::end(binary_operators) || next->precedence < min_precedence) return left;
    take();
    if (++depth_ > max_expression_depth) throw Failure();
    left = combine(next->operation, std::move(left), binary(next->precedence + 1));
    --depth_;
  }
}

/// Moves past "(TYPE)". One name in parentheses counts only if an operand follows, as typedefs are unknown.
std::optional<std::string> ExpressionParser::accept_type() {
  const std::string_view start = rest_;
  std::string type;
  if (accept("(")) {
    while (is_name(peek()) && !type.ends_with('*')) type.append(type.empty() ? "" : " ").append(take());
    while (!type.empty() && accept("*")) type += " *";
  }
  if (!type.empty() && accept(")")) {
    const std::string_view next = peek();
    const bool has_operand =
        !next.empty() && next != "!=" && (is_word_letter(next[0]) || next.find_first_of("(~!\"'") == 0);
    if (has_operand || type.find(' ') != std::string::npos || cast_bytes(type) < 8 || type == "long" ||
        type == "u64" || type.ends_with("_t"))
      return type;
  }
  rest_ = start;
  return std::nullopt;
}

Expression ExpressionParser::unary() {
  const std::optional<std::string> type = accept_type();
  const std::string_view token = type ? "" : peek();
  if (!type && (token.size() != 1 || token.find_first_of("-+!~&") != 0)) return postfix(primary());
  if (!type) take();
  if (++depth_ > max_expression_depth) throw Failure();
  Expression operand = unary();
  --depth_;
  if (type && cast_bytes(*type) < 8)
    return combine(Operation::bit_and, std::move(operand), constant(mask_of(cast_bytes(*type))));
  if (type) operand.later_terms = 0;
  if (token == "-") return combine(Operation::subtract, constant(0), std::move(operand));
  if (token == "!") return combine(Operation::equal, std::move(operand), constant(0));
  if (token == "~") return combine(Operation::bit_xor, std::move(operand), constant(mask_of(8)));
  return operand;
}

Expression ExpressionParser::primary() {
  const std::string_view token = take();
  Expression value{.text = std::string(token)};
  if (token == "(") {
    value = expression();
    expect(")");
  } else if (token.starts_with('"') || token.starts_with('\'')) {
    value.text = token.substr(1, token.size() - 2);
    if (token[0] == '\'') value.number = static_cast<unsigned char>(value.text[0]);
    while (peek().starts_with('"')) {
      const std::string_view more = take();
      value.text += more.substr(1, more.size() - 2);
    }
  } else if (is_number(token)) {
    value.number = std::strtoull(value.text.c_str(), nullptr, 0);
  } else if (!is_name(token)) {
    throw Failure();
  } else if (peek() == "(") {
    return call(token);
  } else if (token != "REC") {
    value.number = value_of_name(token);
  }
  return value;
}

Expression ExpressionParser::postfix(Expression value) {
  if (accept("->")) {
    if (value.text != "REC" || !is_name(peek())) throw Failure();
    value = field_named(take());
  }
  while (accept("[")) {
    value = element_of(value, expression());
    expect("]");
  }
  return value;
}

uint64_t ExpressionParser::value_of_name(std::string_view name) {
  if (is_in_table_) return enumerator_value(name);
  return ++symbol_lookups_ <= max_symbol_lookups ? tables_.symbols().address_of(name) : 0;
}

}  // namespace weft::ftrace
