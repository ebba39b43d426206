#include "unwind/x86/expression.hpp"

namespace weft::unwind {
namespace {

enum Operation : uint8_t {
  op_deref = 0x06,
  op_const1u = 0x08,
  op_const1s = 0x09,
  op_constu = 0x10,
  op_consts = 0x11,
  op_and = 0x1a,
  op_minus = 0x1c,
  op_plus = 0x22,
  op_plus_uconst = 0x23,
  op_shl = 0x24,
  op_ge = 0x2a,
  op_lit0 = 0x30,
  op_lit31 = 0x4f,
  op_breg0 = 0x70,
  op_breg_rip = 0x80,
};

Term constant(uint64_t value) { return {.form = Term::constant, .offset = value}; }

Term plus(Term term, uint64_t value) {
  (term.form == Term::loaded ? term.addend : term.offset) += value;
  return term;
}

Term combine(uint8_t operation, const Term& left, const Term& right) {
  if (right.form != Term::constant) return {};
  if (operation == op_plus) return plus(left, right.offset);
  if (operation == op_minus) return plus(left, -right.offset);
  if (left.form != Term::constant) return {};
  if (operation == op_and) return constant(left.offset & right.offset);
  if (operation == op_shl) return constant(left.offset << (right.offset & 63));
  if (operation == op_ge)
    return constant(static_cast<int64_t>(left.offset) >= static_cast<int64_t>(right.offset));
  return {};
}

Term read_operand(uint8_t operation, Cursor& expression, uint64_t instruction_address) {
  if (operation >= op_lit0 && operation <= op_lit31) return constant(operation - op_lit0);
  if (operation == op_const1u) return constant(expression.read<uint8_t>());
  if (operation == op_const1s) return constant(expression.read<int8_t>());
  if (operation == op_constu) return constant(expression.read_unsigned());
  if (operation == op_consts) return constant(expression.read_signed());
  if (operation == op_breg_rip) return constant(instruction_address + expression.read_signed());
  if (operation < op_breg0 || operation > op_breg_rip) return {};
  return plus({Term::sum, static_cast<uint8_t>(operation - op_breg0)}, expression.read_signed());
}

}  // namespace

Term simplify(Cursor expression, uint64_t instruction_address) {
  constexpr size_t max_terms = 4;
  Term stack[max_terms];
  size_t count = 0;
  while (expression.has_more()) {
    const auto operation = expression.read<uint8_t>();
    if (const Term operand = read_operand(operation, expression, instruction_address);
        operand.form != Term::unknown) {
      if (count == max_terms) return {};
      stack[count++] = operand;
    } else if (count >= 1 && operation == op_deref && stack[count - 1].form == Term::sum) {
      stack[count - 1].form = Term::loaded;
    } else if (count >= 1 && operation == op_plus_uconst) {
      stack[count - 1] = plus(stack[count - 1], expression.read_unsigned());
    } else if (count >= 2) {
      --count;
      stack[count - 1] = combine(operation, stack[count - 1], stack[count]);
      if (stack[count - 1].form == Term::unknown) return {};
    } else {
      return {};
    }
  }
  return count != 0 && expression.is_valid() ? stack[count - 1] : Term{};
}

}  // namespace weft::unwind
