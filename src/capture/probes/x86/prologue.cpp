#include "capture/probes/x86/prologue.hpp"

#include <algorithm>

#include "capture/probes/x86/conventions.hpp"
#include "capture/probes/x86/copy_tracker.hpp"

namespace weft::capture {
namespace {

using symbols::Location;
using symbols::Parameter;
using Place = Location::Kind;
using Content = CopyTracker::Content;

constexpr int max_prologue_instructions = 400;

std::optional<int64_t> slot_in(const Location& location, const CopyTracker::Registers& registers) {
  if (location.base == Location::frame_address) return CopyTracker::caller_offset + location.number;
  const auto offset =
      location.base < CopyTracker::register_count ? registers[location.base].stack_offset : std::nullopt;
  return offset ? std::optional(*offset + location.number) : std::nullopt;
}

bool is_fixed(const Location& location) {
  return location.kind == Place::constant || location.kind == Place::address;
}

void forget_locations(Parameter& parameter) {
  parameter.location = {};
  for (Parameter& member : parameter.members) forget_locations(member);
}

class ArgumentTracer {
 public:
  ArgumentTracer(const CodeMap& code, uint64_t start)
      : code_(code),
        start_(start),
        language_(code.language_at(start)),
        copies_(argument_registers(language_)) {}

  void trace(symbols::Signature& signature) {
    // A constant is either the argument that every caller passes, or what the function has assigned.
    trusts_constants_ = signature.has_entry_views && code_.binary().function_at(start_)->is_local;
    std::vector<Parameter> by_convention = signature.parameters;
    for (Parameter& parameter : by_convention) forget_locations(parameter);
    place_arguments(by_convention, language_);
    for (size_t index = 0; index < by_convention.size(); ++index)
      add_scalars(signature.parameters[index], by_convention[index], index);
    run_prologue(signature.prologue_end);
    for (Scalar& scalar : scalars_) {
      if (scalar.given.since_address == 0) trace_single_location(scalar);
    }
    // Two parameters have the same origin if the function starts by assigning one to the other. Only the one
    // with the better evidence keeps it.
    for (const Scalar& scalar : scalars_) {
      const auto has_better_claim = [&](const Scalar& other) {
        return &other != &scalar && other.origin == scalar.origin && other.uncertainty <= scalar.uncertainty;
      };
      const bool is_ambiguous = !is_fixed(scalar.origin) && std::ranges::any_of(scalars_, has_better_claim);
      scalar.parameter->location = is_ambiguous ? Location{} : scalar.origin;
    }
    if (!signature.is_from_llvm) return;
    for (Scalar& scalar : scalars_) scalar.origin = scalar.parameter->location;
    drop_assigned_values(signature);
    for (Parameter& parameter : signature.parameters) {
      if (signature.is_optimised && is_unused_stack_structure(parameter)) forget_locations(parameter);
    }
  }

 private:
  enum class Uncertainty : uint8_t { none, is_copy, is_copy_in_callers_frame };
  struct Scalar {
    Parameter* parameter;
    size_t position;  ///< In the parameter list, of the parameter that this is or is a member of.
    Location given;
    Location by_convention;  ///< A guess, used to confirm DWARF or to choose where it is vague.
    Location origin;
    Uncertainty uncertainty = Uncertainty::none;
  };

  void add_scalars(Parameter& parameter, const Parameter& by_convention, size_t position) {
    for (size_t index = 0; index < parameter.members.size(); ++index)
      add_scalars(parameter.members[index], by_convention.members[index], position);
    if (parameter.has_members()) return;
    Scalar& scalar =
        scalars_.emplace_back(Scalar{&parameter, position, parameter.location, by_convention.location});
    if (is_fixed(scalar.given) && trusts_constants_) scalar.origin = scalar.given;
    if (scalar.given.since_address != start_) return;
    scalar.origin = origin_now(scalar);
    // Go can give a parameter the register of another, which the function goes on to assign to it.
    if (language_ == CodeMap::Language::go && scalar.origin != by_convention.location)
      scalar.uncertainty = Uncertainty::is_copy;
    if (scalar.origin.kind == Place::none ||
        (has_spill_slot(scalar) && scalar.given.kind == Place::in_memory)) {
      scalar.origin = {};
      scalar.given.since_address = 0;
    }
  }

  /// If a function begins with `a = b`, LLVM says that `a` is in the register in which `b` arrived. This
  /// drops each origin that the calling convention rules out.
  void drop_assigned_values(const symbols::Signature& signature) {
    const bool follows_convention = has_known_registers(signature);
    const std::span<const uint8_t> registers = argument_registers(language_);
    const auto rank = [&](const Scalar& scalar) { return std::ranges::find(registers, scalar.origin.base); };
    for (const Scalar& scalar : scalars_) {
      // A parameter that stays in registers has one from the first instruction on.
      const bool appears_late =
          scalar.given.kind == Place::in_register && scalar.given.since_address > start_;
      // An optimiser can remove parameters, but it keeps the others in order.
      const auto is_out_of_order = [&](const Scalar& other) {
        return scalar.origin.kind == Place::in_register && other.origin.kind == Place::in_register &&
               other.position != scalar.position && rank(other) != rank(scalar) &&
               (other.position < scalar.position) != (rank(other) < rank(scalar));
      };
      if (follows_convention ? scalar.origin != scalar.by_convention
                             : appears_late || (!signature.has_other_convention &&
                                                std::ranges::any_of(scalars_, is_out_of_order)))
        scalar.parameter->location = {};
    }
  }

  /// LLVM's callers do not fill in a structure on the stack that the function never touches.
  bool is_unused_stack_structure(const Parameter& parameter) const {
    const Parameter* first = &parameter;
    int64_t offset = 0;
    for (; !first->members.empty(); offset += first->offset) first = first->members.data();
    const Location& location = first->location;
    if (first == &parameter || location.kind != Place::in_memory || location.base != unwind::rsp)
      return false;
    const int64_t begin = location.number - offset - CopyTracker::caller_offset;
    return !code_.uses_stack_arguments(start_, begin, begin + parameter.size);
  }

  /// Whether place_arguments is sure to be right for the function.
  static bool has_known_registers(const symbols::Signature& signature) {
    const auto takes_one_word = [](const Parameter& value) {
      return !value.has_members() && value.kind != Parameter::Kind::other && value.size <= sizeof(uint64_t);
    };
    return signature.change == symbols::Signature::Change::none && !signature.has_other_convention &&
           std::ranges::all_of(signature.parameters, takes_one_word) &&
           std::ranges::all_of(signature.results, takes_one_word);
  }

  /// Go reserves a spill slot in the caller's frame for each register argument. The slot is uninitialised on
  /// entry.
  bool has_spill_slot(const Scalar& scalar) const {
    return language_ == CodeMap::Language::go && scalar.by_convention.kind == Place::in_register;
  }

  /// Simulates the function from its entry, along the path on which no conditional jump is taken.
  void run_prologue(uint64_t prologue_end) {
    const AddressRange function = code_.part_at(start_).value_or(AddressRange{});
    uint64_t address = start_;
    for (int count = 0; count < max_prologue_instructions && function.holds(address); ++count) {
      if (address == prologue_end) after_prologue_ = copies_.registers();
      for (Scalar& scalar : scalars_) {
        if (scalar.given.since_address != address || address == start_) continue;
        scalar.origin = origin_now(scalar);
        scalar.uncertainty = Uncertainty::is_copy;
      }
      const std::optional<Instruction> instruction = code_.decode(address);
      if (!instruction || !instruction->falls_through()) break;
      if (instruction->is_call() && language_ != CodeMap::Language::other) break;
      copies_.run(*instruction);
      address = instruction->next();
    }
    // With shrink-wrapping a function makes its frame only when it needs one, and the line table's
    // prologue_end is then too early.
    if (after_prologue_[unwind::rsp].stack_offset == 0 && is_ever_written(unwind::rsp)) after_prologue_ = {};
    after_prologue_[unwind::rbp] = copies_.first_written_to(unwind::rbp).value_or(Content{});
  }

  bool is_ever_written(uint8_t number) const {
    const AddressRange function = code_.part_at(start_).value_or(AddressRange{});
    for (auto instruction = code_.decode(start_); instruction && function.holds(instruction->address);
         instruction = code_.decode(instruction->next())) {
      if (instruction->writes(number) && !instruction->is_return()) return true;
    }
    return false;
  }

  Location origin_now(const Scalar& scalar) const {
    const Location& given = scalar.given;
    const uint32_t size = scalar.parameter->size;
    if (given.kind == Place::in_memory) {
      if (const auto slot = slot_in(given, copies_.registers()))
        return copies_.load(*slot, size).origin_of(size);
    }
    if (given.base >= CopyTracker::register_count) return {};
    const Content& content = copies_.registers()[given.base];
    if (given.kind == Place::in_register) return content.part(given.number, size).origin_of(size);
    // It is in memory that an argument points to.
    const Location pointer = content.origin_of(8);
    const bool is_unchanged = given.kind == Place::in_memory && given.since_address == start_;
    return is_unchanged && pointer.kind == Place::in_register
               ? Location{Place::in_memory, pointer.base, given.number}
               : Location{};
  }

  /// For a parameter to which DWARF gives one location for the whole function.
  void trace_single_location(Scalar& scalar) const {
    const Location& given = scalar.given;
    const uint32_t size = scalar.parameter->size;
    if (given.kind == Place::in_register && given.base < CopyTracker::register_count) {
      const Location copied =
          copies_.first_written_to(given.base).value_or(Content{}).part(given.number, size).origin_of(size);
      const Location own = {Place::in_register, given.base, given.number};
      const bool is_argument = std::ranges::count(argument_registers(language_), given.base) != 0;
      // With -fno-var-tracking, DWARF names a register that holds the value only at some point.
      if (is_argument && (own == scalar.by_convention || own == copied || !is_ever_written(given.base))) {
        scalar.origin = own;
      } else if (copied == scalar.by_convention) {
        scalar.origin = copied;
      }
    }
    const auto slot = given.kind == Place::in_memory ? slot_in(given, after_prologue_) : std::nullopt;
    if (!slot) return;
    const std::optional<Content> first = copies_.stored_at(*slot, size, CopyTracker::first);
    const Location stored = first.value_or(Content{}).origin_of(size);
    const Location incoming = {Place::in_memory, unwind::rsp, *slot};
    if (*slot < CopyTracker::caller_offset) {
      scalar.origin = stored;
      scalar.uncertainty = Uncertainty::is_copy;
    } else if (stored.kind == Place::in_register) {
      scalar.origin = stored;
      scalar.uncertainty = Uncertainty::is_copy_in_callers_frame;
    } else if (first ? incoming == scalar.by_convention : !has_spill_slot(scalar)) {
      scalar.origin = incoming;
    }
  }

  const CodeMap& code_;
  uint64_t start_;
  CodeMap::Language language_;
  bool trusts_constants_ = false;
  CopyTracker copies_;
  CopyTracker::Registers after_prologue_;
  std::vector<Scalar> scalars_;
};

}  // namespace

void trace_to_entry(const CodeMap& code, uint64_t start, symbols::Signature& signature) {
  ArgumentTracer(code, start).trace(signature);
}

}  // namespace weft::capture
