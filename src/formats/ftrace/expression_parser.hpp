#pragma once

// The C that the arguments of a print format are written in.

#include "formats/ftrace/print_program.hpp"

namespace weft::ftrace {

constexpr size_t max_print_format_bytes = size_t{64} * 1024;
constexpr int max_expression_depth = 100;

/// Reads a list of expressions, and binds them to the fields of one event type.
class ExpressionParser {
 public:
  /// Thrown for bad syntax, a function that is not known, and nesting past the limit.
  struct Failure {};

  ExpressionParser(std::string_view text, const EventFormat& format, const EventType& type,
                   const KernelTables& tables)
      : rest_(text), format_(format), type_(type), tables_(tables) {}

  Expression expression();
  /// Moves past `token` if that comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);

 private:
  std::string_view peek();
  std::string_view take();
  Expression binary(int min_precedence);
  Expression unary();
  Expression primary();
  Expression postfix(Expression value);
  Expression call(std::string_view name);
  Expression named_values(Expression expression);
  std::optional<std::string> accept_type();
  uint64_t value_of_name(std::string_view name);
  Expression field_named(std::string_view name) const;

  std::string_view rest_;
  const EventFormat& format_;
  const EventType& type_;
  const KernelTables& tables_;
  int depth_ = 0;
  int symbol_lookups_ = 0;
  bool is_in_table_ = false;
};

}  // namespace weft::ftrace
