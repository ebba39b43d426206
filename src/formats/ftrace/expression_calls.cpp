// The kernel's helpers for print formats.

#include "formats/ftrace/expression_builder.hpp"

namespace weft::ftrace {

Expression ExpressionParser::field_named(std::string_view name) const {
  const Field* const declared = format_.find(name);
  const weft::Field* const field = name == "common_pid" ? &type_.roles.tid : type_.find(name);
  if (declared == nullptr || field == nullptr || !field->type) return {};
  Expression value{.operation = Operation::field, .number = mask_of(declared->size), .field = field};
  add_direct_read(value, *field->type, 0);
  return value;
}

/// Reads the ", { VALUE, TEXT }" that follow the other arguments.
Expression ExpressionParser::named_values(Expression result) {
  while (accept(",") && accept("{")) {
    if (accept("}")) continue;
    is_in_table_ = true;
    const Expression value = expression();
    is_in_table_ = false;
    expect(",");
    const bool is_string = peek().starts_with('"');
    const Expression name = expression();
    expect("}");
    result.names.push_back(
        {static_cast<int64_t>(value.number), is_string ? name.text : std::to_string(name.number)});
  }
  return result;
}

Expression ExpressionParser::call(std::string_view name) {
  if (name == "sizeof") {
    if (const std::optional<std::string> type = accept_type())
      return constant(size_of_type(*type, tables_.machine()));
  }
  expect("(");
  const auto next_argument = [&] {
    expect(",");
    return expression();
  };
  const bool takes_name = name.starts_with("__get_") || name == "__print_dynamic_array";
  Expression first = takes_name ? field_named(take()) : expression();
  if (name.starts_with("__get_"))
    name.remove_prefix(std::strlen(name.starts_with("__get_rel_") ? "__get_rel_" : "__get_"));

  Expression result;
  if (takes_name && (name == "str" || name == "dynamic_array" || name == "sockaddr")) {
    result = std::move(first);
  } else if (name == "dynamic_array_len") {
    result = on_field_of(first, node(Operation::length));
  } else if (name == "bitmask" || name == "cpumask") {
    result = on_field_of(first, node(name == "bitmask" ? Operation::bit_mask : Operation::cpu_list));
  } else if (name == "__print_flags" || name == "__print_flags_u64") {
    result = node(Operation::flags, std::move(first));
    result.text = next_argument().text;
    result = named_values(std::move(result));
  } else if (name == "__print_symbolic" || name == "__print_symbolic_u64") {
    result = named_values(node(Operation::symbolic, std::move(first)));
  } else if (name == "__print_hex" || name == "__print_hex_str") {
    result = on_field_of(first, node(Operation::hexadecimal, next_argument()));
    if (result.field != nullptr && name == "__print_hex") result.text = " ";
  } else if (name == "__print_dynamic_array") {
    Expression size = next_argument();
    const bool is_bytes = size.number == 1;
    result = on_field_of(first, node(is_bytes ? Operation::hexadecimal : Operation::numbers,
                                     constant(UINT64_MAX), std::move(size)));
    if (result.field != nullptr) result.text = " ";
  } else if (name == "__print_array") {
    Expression count = next_argument();
    result = on_field_of(first, node(Operation::numbers, std::move(count), next_argument()));
  } else if (name == "__builtin_expect") {
    next_argument();
    result = std::move(first);
  } else if (name == "sizeof" && first.operation == Operation::field &&
             format_.find(first.field->name) != nullptr) {
    result = constant(format_.find(first.field->name)->size);
  } else {
    throw Failure();
  }
  expect(")");
  return result;
}

}  // namespace weft::ftrace
