#include "analysis/crashes/objects.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

/// How many instructions are looked at, between the variable and the access.
constexpr int max_pointer_steps = 24;

/// It stays in one call of one function, since a pointer is often cast as it is passed or returned.
class ObjectFinder {
 public:
  ObjectFinder(Searcher& searcher, Point point)
      : history_(searcher.history), registers_(searcher.registers), names_(searcher.names), start_(point) {}

  std::optional<Object> behind_access(Point point, uint64_t address) {
    const std::vector<Window::Access> accesses = history_.accesses_at(point);
    for (const x86::MemoryOperand& operand : x86::memory_operands(history_.instruction_at(point))) {
      // An access of another size is masked or repeated. An instruction that faulted has none.
      const auto access = std::ranges::find_if(accesses, [&](const Window::Access& one) {
        return one.is_write == operand.is_write && one.size == operand.size;
      });
      const std::optional<uint64_t> begin = access != accesses.end() ? access->address
                                            : accesses.empty()
                                                ? registers_.evaluate(point, operand.address).number
                                                : std::nullopt;
      if (begin && address - *begin < operand.size) return behind_sum(point, operand.address, *begin);
    }
    return std::nullopt;
  }

  /// `value` is the operand's.
  std::optional<Object> behind(Point point, const x86::Operand& operand, uint64_t value) {
    if (operand.is_constant() || operand.where == x86::rsp || operand.size != 8 || --steps_left_ < 0 ||
        !is_in_own_call(point))
      return std::nullopt;
    const std::optional<symbols::DataType> type = operand.where == x86::in_memory
                                                      ? pointee_in_memory(point, operand)
                                                      : pointee_in_register(point, operand);
    if (type) return Object{*type, value};
    if (operand.where == x86::in_memory) return std::nullopt;
    const Writer writer = find_writer(history_, point, operand.where);
    if (writer.kind != Writer::Kind::instruction) return std::nullopt;
    const x86::Derivation made = x86::derive(history_.instruction_at(writer.point), {operand.where});
    return made.kind == x86::Derivation::Kind::copy ? behind(writer.point, made.left, value)
                                                    : behind_sum(writer.point, made, value);
  }

 private:
  uint32_t module_at(Point point) {
    return history_.code().function_of(*history_.step_at(point).block).module;
  }

  /// The C library sees the program's objects as its own chunks and buffers.
  bool is_in_own_call(Point point) {
    const Window::Step step = history_.step_at(point);
    return step.kind == Window::Step::Kind::block && step.depth == history_.step_at(start_).depth &&
           !is_system_library(history_.code().module_of(*step.block).path);
  }

  std::optional<Object> behind_sum(Point point, const x86::Derivation& sum, uint64_t result) {
    if (sum.kind != x86::Derivation::Kind::arithmetic || sum.operation != x86::Derivation::Operation::add ||
        sum.width != 8)
      return std::nullopt;
    result -= sum.displacement;
    if (sum.right.is_constant()) return behind(point, sum.left, result - sum.right.constant);
    for (const x86::Operand& pointer : {sum.left, sum.right}) {
      const std::optional<uint64_t> value =
          pointer.scale == 1 ? registers_.evaluate(point, pointer).number : std::nullopt;
      std::optional<Object> object = value ? behind(point, pointer, *value) : std::nullopt;
      if (!value || !object) continue;
      const uint64_t distance = result - *value, size = object->type.size();
      if (size != 0 && distance != 0 && distance % size == 0)
        object = {object->type, object->address + distance, true};
      return object;
    }
    return std::nullopt;
  }

  std::optional<symbols::DataType> pointee_in_register(Point point, const x86::Operand& operand) {
    std::optional<symbols::DataType> found;
    for (const auto& [name, type, location] :
         names_.locals_at(module_at(point), history_.instruction_at(point).ip)) {
      if (location.kind != symbols::Location::Kind::in_register ||
          x86::from_dwarf(location.base) != operand.where)
        continue;
      // The same pointer may also be in a `void*`.
      if (const auto pointee = type.pointee_at(0); pointee && (!found || found->structure_name().empty()))
        found = pointee;
    }
    return found;
  }

  std::optional<symbols::DataType> pointee_in_memory(Point point, const x86::Operand& operand) {
    const x86::Instruction instruction = history_.instruction_at(point);
    const auto read = registers_.find_read(point, operand);
    if (!read || x86::moves_stack(instruction)) return std::nullopt;
    if (const std::optional<uint64_t> distance = names_.distance_to_frame(module_at(point), instruction)) {
      for (const auto& [name, type, location] : names_.locals_at(module_at(point), instruction.ip)) {
        const uint64_t offset = operand.offset - *distance - location.number;
        if (location.kind == symbols::Location::Kind::in_memory && offset < type.size())
          return type.pointee_at(offset);
      }
      return std::nullopt;
    }
    std::optional<Object> holder = global_at(point, read->first);
    if (!holder) holder = behind_access(point, read->first);
    return holder && read->first - holder->address < holder->type.size()
               ? holder->type.pointee_at(read->first - holder->address)
               : std::nullopt;
  }

  std::optional<Object> global_at(Point point, uint64_t address) {
    const uint64_t bias = history_.code().modules[module_at(point)].bias;
    symbols::Binary* const binary = names_.binary_of(module_at(point));
    const symbols::Variable* const variable =
        binary != nullptr ? binary->variables().at(address - bias) : nullptr;
    symbols::DebugInfo* const info = variable != nullptr ? binary->debug_info() : nullptr;
    const std::optional<symbols::DataType> type =
        info != nullptr ? info->type_of(*variable, history_.instruction_at(point).ip - bias) : std::nullopt;
    return type ? std::optional(Object{*type, bias + variable->address}) : std::nullopt;
  }

  History& history_;
  RegisterValues& registers_;
  CodeNames& names_;
  Point start_;
  int steps_left_ = max_pointer_steps;
};

}  // namespace

std::string Object::name_of(uint64_t begin, uint64_t size) const {
  if (type.structure_name().empty() || begin - address >= type.size()) return {};
  const std::string path = type.path_to(begin - address, size).value_or("");
  // The index may have been one of that array, which was then overrun.
  if (!path.starts_with('.') || (is_element && path.find('[') != std::string::npos)) return {};
  return fmt::format("(({}*){:#x})->{}", type.structure_name(), address, path.substr(1));
}

std::optional<Object> find_object(Searcher& searcher, Point point, uint64_t address) {
  return ObjectFinder(searcher, point).behind_access(point, address);
}

std::optional<Object> find_argument(Searcher& searcher, Point call, uint64_t address) {
  for (const x86::Operand argument : {x86::Operand{x86::rdi}, x86::Operand{x86::rsi}}) {
    const std::optional<uint64_t> value = searcher.registers.evaluate(call, argument).number;
    std::optional<Object> object =
        value ? ObjectFinder(searcher, call).behind(call, argument, *value) : std::nullopt;
    if (object && address - object->address < object->type.size()) return object;
  }
  return std::nullopt;
}

bool holds_pointer(Searcher& searcher, Point point, const x86::Operand& operand) {
  return ObjectFinder(searcher, point).behind(point, operand, 0).has_value();
}

}  // namespace weft::analysis::crashes
