#include "analysis/crashes/register_values.hpp"

#include "analysis/crashes/last_store.hpp"

namespace weft::analysis::crashes {
namespace {

/// A value that takes more instructions than this is mostly a loop's.
constexpr int max_evaluated_instructions = 48;

bool is_signal_return(History& history, Point system_call) {
  const std::optional<Point> before = history.previous_instruction(system_call);
  return before && x86::prepares_signal_return(history.instruction_at(*before));
}

/// Where the handler that returns at `point` began.
std::optional<Point> find_handler_start(History& history, std::optional<Point> point) {
  const auto is_edge = [&](Window::Step::Kind kind, const replay::Block* block, uint32_t) {
    return kind == Window::Step::Kind::signal ||
           (kind == Window::Step::Kind::block && (history.written_by(*block) & x86::system_call_mark) != 0);
  };
  for (size_t open = 1; open != 0 && point && (point = history.find_step(*point, is_edge));) {
    if (history.step_at(*point).kind == Window::Step::Kind::signal) {
      --open;
    } else if (is_signal_return(history, *point)) {
      ++open;
    }
  }
  return point;
}

uint64_t extend_sign(uint64_t number, uint64_t size) {
  const uint64_t shift = 64 - 8 * size;
  return static_cast<uint64_t>(static_cast<int64_t>(number << shift) >> shift);
}

uint64_t operate(const x86::Derivation& arithmetic, uint64_t left, uint64_t right) {
  using Operation = x86::Derivation::Operation;
  const uint64_t count = right % (arithmetic.width == 8 ? 64 : 32);
  switch (arithmetic.operation) {
    case Operation::add:
      return left + right * arithmetic.right.scale + arithmetic.displacement;
    case Operation::subtract:
      return left - right;
    case Operation::multiply:
      return left * right;
    case Operation::and_:
      return left & right;
    case Operation::or_:
      return left | right;
    case Operation::xor_:
      return left ^ right;
    case Operation::shift_left:
      return left << count;
    case Operation::shift_right:
      return left >> count;
    case Operation::shift_signed:
      return static_cast<uint64_t>(static_cast<int64_t>(extend_sign(left, arithmetic.width)) >> count);
    case Operation::rotate_right:
      return count == 0 ? left : left >> count | left << (8 * arithmetic.width - count) % 64;
  }
  return 0;
}

}  // namespace

Writer find_writer(History& history, Point before, x86::Register which, uint64_t ignored_ip) {
  using Step = Window::Step;
  const x86::RegisterSet wanted = x86::set_of(which);
  // A block in which only the ignored instruction matters, so that the rounds of a loop cost little.
  const replay::Block* ignored = nullptr;
  const auto matters = [&](Step::Kind kind, const replay::Block* block, uint32_t) {
    if (kind != Step::Kind::block) return kind == Step::Kind::signal || kind == Step::Kind::gap;
    return block != ignored && (history.written_by(*block) & (wanted | x86::system_call_mark)) != 0;
  };
  std::optional<Point> point = before;
  // How many instructions of the point's block are still to be looked at.
  for (size_t count = before.position; point;) {
    const replay::Block* const block = history.step_at(*point).block;
    const bool is_whole = count != 0 && count == block->lengths.size();
    while (point && count-- > 0) {
      point->position = static_cast<uint8_t>(count);
      const x86::RegisterSet written = history.written_by(*block, count);
      if ((written & x86::system_call_mark) != 0 && is_signal_return(history, *point)) {
        point = find_handler_start(history, point);
        break;
      }
      if ((written & wanted) != 0 && (ignored_ip == 0 || x86::instruction_in(*block, count).ip != ignored_ip))
        return {Writer::Kind::instruction, *point};
    }
    if (is_whole && (history.written_by(*block) & x86::system_call_mark) == 0) ignored = block;
    if (point) point = history.find_step(*point, matters);
    if (!point) break;
    const Step step = history.step_at(*point);
    if (step.kind == Step::Kind::signal) return {Writer::Kind::kernel, *point};
    if (step.kind == Step::Kind::gap && (!step.is_short_gap || (wanted & x86::kept_by_callees) == 0))
      return {Writer::Kind::gap, *point};
    count = step.kind == Step::Kind::block ? step.block->lengths.size() : 0;
  }
  return {};
}

Evaluation RegisterValues::evaluate(Point point, const x86::Operand& operand) {
  steps_left_ = max_evaluated_instructions;
  return operand_at(point, operand);
}

Evaluation RegisterValues::evaluate(Point point, const x86::Derivation& arithmetic) {
  steps_left_ = max_evaluated_instructions;
  return arithmetic.kind == x86::Derivation::Kind::arithmetic ? calculate(point, arithmetic) : Evaluation();
}

Evaluation RegisterValues::evaluate_result(Point point, const x86::Operand& written) {
  steps_left_ = max_evaluated_instructions;
  return result_at(point, written);
}

std::optional<std::pair<uint64_t, std::optional<uint64_t>>> RegisterValues::find_read(
    Point point, const x86::Operand& operand) {
  std::optional<uint64_t> address;
  for (const Window::Access& access : history_.accesses_at(point)) {
    if (access.is_write) continue;
    if (!address) address = access.address + operand.offset;
    if (*address >= access.address && *address + operand.size <= access.address + access.size)
      return std::pair(*address, history_.window_of(point)->value_of(access, *address, operand.size));
  }
  return std::nullopt;
}

Evaluation RegisterValues::operand_at(Point point, const x86::Operand& operand) {
  if (operand.is_constant()) return {slice(operand.constant, 0, operand.size), true};
  if (operand.where == x86::in_memory) {
    const auto read = find_read(point, operand);
    return {.number = read ? read->second : std::nullopt, .input = point};
  }
  const bool is_known = fault_ && fault_->first == point && operand.where < x86::first_vector;
  Evaluation result;
  if (steps_left_-- > 0) {
    const Writer writer = find_writer(history_, point, operand.where);
    if (writer.kind == Writer::Kind::instruction) result = result_at(writer.point, operand);
  }
  if (is_known) result.number = slice(fault_->second.registers[operand.where], operand.offset, operand.size);
  return result;
}

Evaluation RegisterValues::result_at(Point point, const x86::Operand& written) {
  using How = x86::Derivation::Kind;
  const x86::Derivation derivation = x86::derive(history_.instruction_at(point), written);
  if (derivation.kind == How::kept) return operand_at(point, written);
  Evaluation result = {.input = point};
  if (derivation.kind == How::copy && derivation.rest != x86::Derivation::Rest::other) {
    result = operand_at(point, derivation.left);
    result.is_offset |= derivation.left.size < written.size && !result.is_constant;
    if (result.number && derivation.rest == x86::Derivation::Rest::sign)
      result.number = slice(extend_sign(*result.number, derivation.left.size), 0, written.size);
  } else if (derivation.kind == How::arithmetic) {
    result = calculate(point, derivation);
    result.is_offset |= derivation.width < written.size && !result.is_constant;
    if (result.number) result.number = slice(*result.number, written.offset, written.size);
  }
  return result;
}

Evaluation RegisterValues::calculate(Point point, const x86::Derivation& arithmetic) {
  using Operation = x86::Derivation::Operation;
  if (arithmetic.is_stack_move) {
    const std::vector<Window::Access> accesses = history_.accesses_at(point);
    if (accesses.empty()) return {};
    const bool goes_down = static_cast<int64_t>(arithmetic.displacement) < 0;
    return {goes_down ? accesses.back().address : accesses[0].address + accesses[0].size};
  }
  // The index comes first, since a pointer that a loop advances would use up the steps.
  const Evaluation right = operand_at(point, arithmetic.right), left = operand_at(point, arithmetic.left);
  Evaluation result = {.is_constant = left.is_constant && right.is_constant};
  result.input = left.is_constant                                 ? right.input
                 : right.is_constant || left.input == right.input ? left.input
                                                                  : point;
  if (left.number && right.number)
    result.number = slice(operate(arithmetic, *left.number, *right.number), 0, arithmetic.width);
  const bool is_scaling =
      arithmetic.operation == Operation::multiply || arithmetic.operation >= Operation::shift_left;
  const bool is_right_offset = right.is_offset || arithmetic.right.scale > 1;
  result.is_offset = is_scaling || (left.is_offset && (is_right_offset || arithmetic.right.is_constant())) ||
                     (is_right_offset && arithmetic.left.is_constant());
  return result;
}

}  // namespace weft::analysis::crashes
