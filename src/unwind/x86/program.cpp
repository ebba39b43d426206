// Runs an FDE's call frame instructions up to one address, and reduces the result to a Rule.

#include "unwind/x86/expression.hpp"
#include "unwind/x86/tables.hpp"

namespace weft::unwind {
namespace {

enum Instruction : uint8_t {
  nop = 0x00,
  set_loc = 0x01,
  advance_loc1 = 0x02,
  advance_loc2 = 0x03,
  advance_loc4 = 0x04,
  offset_extended = 0x05,
  restore_extended = 0x06,
  undefined = 0x07,
  same_value = 0x08,
  move_to_register = 0x09,
  remember_state = 0x0a,
  restore_state = 0x0b,
  def_cfa = 0x0c,
  def_cfa_register = 0x0d,
  def_cfa_offset = 0x0e,
  def_cfa_expression = 0x0f,
  expression = 0x10,
  offset_extended_sf = 0x11,
  def_cfa_sf = 0x12,
  def_cfa_offset_sf = 0x13,
  val_offset = 0x14,
  val_offset_sf = 0x15,
  val_expression = 0x16,
  gnu_args_size = 0x2e,
  // These have an operand in their low six bits.
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};

/// Where the caller's value of a register is.
struct Place {
  enum Kind : uint8_t { same, nowhere, elsewhere, from_frame, from_rbp, in_register };

  Kind kind = same;
  int32_t value = 0;
};

Place place_at(Place::Kind kind, uint64_t value) {
  const auto narrow = static_cast<int32_t>(value);
  return static_cast<uint64_t>(narrow) == value ? Place{kind, narrow} : Place{Place::elsewhere};
}

struct Row {
  Term frame;
  Place saved_rbp, saved_rbx, saved_rsp, return_address, other;

  Place& of(uint64_t number) {
    if (number == rbp) return saved_rbp;
    if (number == rbx) return saved_rbx;
    if (number == rsp) return saved_rsp;
    return number == rip ? return_address : other;
  }
};

class Machine {
 public:
  Machine(const Fde& fde, uint64_t address) : description_(fde), address_(address), location_(fde.begin) {}

  /// Null if the instructions are malformed.
  const Row* run() {
    if (!run(description_.cie_program)) return nullptr;
    initial_ = row_;
    return run(description_.program) ? &row_ : nullptr;
  }

 private:
  bool run(Cursor program) {
    while (program.has_more() && location_ <= address_) {
      const auto byte = program.read<uint8_t>();
      const uint8_t operand = byte & 0x3f;
      const uint8_t instruction = byte >= advance_loc ? byte & 0xc0 : byte;
      if (!move(instruction, operand, program) && !set_frame(instruction, program) &&
          !set_register(instruction, operand, program)) {
        return false;
      }
    }
    return program.is_valid();
  }

  uint64_t scaled(uint64_t value) const { return value * description_.data_factor; }

  bool move(uint8_t instruction, uint8_t operand, Cursor& program) {
    uint64_t distance = 0;
    switch (instruction) {
      case advance_loc:
        distance = operand;
        break;
      case advance_loc1:
        distance = program.read<uint8_t>();
        break;
      case advance_loc2:
        distance = program.read<uint16_t>();
        break;
      case advance_loc4:
        distance = program.read<uint32_t>();
        break;
      case set_loc:
        location_ = program.read_pointer(description_.encoding);
        break;
      case gnu_args_size:
        program.read_unsigned();
        break;
      case nop:
        break;
      case remember_state:
        if (remembered_count_ == max_remembered) return false;
        remembered_[remembered_count_++] = row_;
        break;
      case restore_state:
        if (remembered_count_ == 0) return false;
        row_ = remembered_[--remembered_count_];
        break;
      default:
        return false;
    }
    location_ += distance * description_.code_factor;
    return true;
  }

  bool set_frame(uint8_t instruction, Cursor& program) {
    Term& frame = row_.frame;
    if (instruction == def_cfa_expression) {
      frame = simplify(program.take(program.read_unsigned()), address_);
      return true;
    }
    const bool has_register =
        instruction == def_cfa || instruction == def_cfa_sf || instruction == def_cfa_register;
    if (has_register) {
      const uint64_t number = program.read_unsigned();
      frame = {number < rip ? Term::sum : Term::unknown, static_cast<uint8_t>(number), frame.offset};
    }
    if (instruction == def_cfa || instruction == def_cfa_offset) {
      frame.offset = program.read_unsigned();
    } else if (instruction == def_cfa_sf || instruction == def_cfa_offset_sf) {
      frame.offset = scaled(program.read_signed());
    } else {
      return has_register;
    }
    return true;
  }

  bool set_register(uint8_t instruction, uint8_t operand, Cursor& program) {
    const uint64_t number = instruction >= offset ? operand : program.read_unsigned();
    Place& place = row_.of(number);
    switch (instruction) {
      case offset:
      case offset_extended:
        place = place_at(Place::from_frame, scaled(program.read_unsigned()));
        break;
      case offset_extended_sf:
        place = place_at(Place::from_frame, scaled(program.read_signed()));
        break;
      case restore:
      case restore_extended:
        place = initial_.of(number);
        break;
      case undefined:
        place = {Place::nowhere};
        break;
      case same_value:
        place = {};
        break;
      case move_to_register:
        place = place_at(Place::in_register, program.read_unsigned());
        break;
      case val_offset:
      case val_offset_sf:
        program.read_unsigned();
        place = {Place::elsewhere};
        break;
      case expression:
      case val_expression: {
        const Term term = simplify(program.take(program.read_unsigned()), address_);
        const bool is_from_rbp = instruction == expression && term.form == Term::sum && term.base == rbp;
        place = is_from_rbp ? place_at(Place::from_rbp, term.offset) : Place{Place::elsewhere};
        break;
      }
      default:
        return false;
    }
    return true;
  }

  static constexpr size_t max_remembered = 4;

  const Fde& description_;
  uint64_t address_;
  uint64_t location_;
  Row row_;
  Row initial_;
  Row remembered_[max_remembered];
  size_t remembered_count_ = 0;
};

int8_t slot_of(const Place& place, Place::Kind origin) {
  if (place.kind == Place::same) return unchanged;
  const int32_t slot = place.value / 8;
  const bool fits = place.kind == origin && place.value % 8 == 0 && slot >= INT8_MIN && slot < lost;
  return fits ? static_cast<int8_t>(slot) : lost;
}

}  // namespace

Rule rule_from(const Fde& fde, uint64_t address) {
  if (fde.is_signal) return {.step = Step::signal};
  Machine machine(fde, address);
  const Row* const row = machine.run();
  if (row == nullptr) return {};
  const Place& back = row->return_address;
  if (back.kind == Place::nowhere) return {.step = Step::outermost};

  const Term& frame = row->frame;
  Rule rule = {.offset = static_cast<int32_t>(frame.offset)};
  rule.base = frame.base & 15;
  if (static_cast<uint64_t>(rule.offset) != frame.offset || row->saved_rsp.kind != Place::same) return {};
  const bool is_on_stack = back.kind == Place::from_frame && back.value == -8;
  if (frame.form == Term::sum && is_on_stack) {
    rule.step = Step::direct;
  } else if (frame.form == Term::sum && back.kind == Place::in_register && back.value >= 0 &&
             back.value < rip) {
    rule.step = Step::in_register;
    rule.extra = back.value & 15;
  } else if (frame.form == Term::loaded && is_on_stack && frame.addend < 128 && frame.addend % 8 == 0) {
    rule.step = row->saved_rbp.kind == Place::from_rbp ? Step::realigned : Step::indirect;
    rule.extra = frame.addend / 8 & 15;
  } else {
    return {};
  }
  const Place::Kind origin = rule.step == Step::realigned ? Place::from_rbp : Place::from_frame;
  rule.rbp_slot = slot_of(row->saved_rbp, origin);
  rule.rbx_slot = slot_of(row->saved_rbx, origin);
  return rule;
}

}  // namespace weft::unwind
