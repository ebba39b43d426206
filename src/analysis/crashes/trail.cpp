#include "analysis/crashes/trail.hpp"

#include <algorithm>

#include "analysis/crashes/objects.hpp"
#include "analysis/instructions/call_counter.hpp"

namespace weft::analysis::crashes {
namespace {

using End = Origin::End;
using How = x86::Derivation::Kind;
using Operation = x86::Derivation::Operation;

constexpr size_t max_hops = 48;
/// How far a pointer is followed back through the loop that advanced it.
constexpr size_t max_calculations = 20'000;
constexpr uint64_t page_bytes = 4096;

/// Linux maps nothing in the first 64 KiB.
bool is_plausible_pointer(std::optional<uint64_t> number) {
  return number && *number >= 0x10000 && *number < uint64_t{1} << 47;
}

uint64_t magnitude_of(uint64_t number) { return std::min(number, 0 - number); }

class Follower {
 public:
  Follower(Searcher& searcher, Aim aim, size_t max_steps = SIZE_MAX)
      : searcher_(searcher),
        history_(searcher.history),
        registers_(searcher.registers),
        heap_(searcher.heap),
        aim_(aim),
        steps_left_(max_steps) {}

  Trail from_operand(Point point, const x86::Operand& operand) && {
    trail_.source = point;
    trail_.value = value_ = registers_.evaluate(point, operand).number;
    return run(go_to(operand));
  }

  Trail from_address(Point point, const x86::Derivation& address) && {
    trail_.source = point;
    may_follow_stack_pointer_ = true;
    const bool goes_on = go_through(address);
    if (!trail_.is_index) trail_.value = value_;
    may_follow_stack_pointer_ = tracked_.where == x86::rsp;
    return run(goes_on);
  }

  Trail from_load(const Load& load) && {
    trail_.source = load.point;
    trail_.value = load.value;
    load_ = load;
    is_first_load_ = true;
    tracked_.where = x86::in_memory;
    return run(true);
  }

 private:
  struct Input {
    const x86::Operand* operand;
    Evaluation evaluation;
  };

  Point here() const { return trail_.source.value_or(Point()); }

  Trail run(bool goes_on) {
    while (goes_on) {
      goes_on = steps_left_-- == 0                 ? stop(End::gap)
                : tracked_.where == x86::in_memory ? go_to_store()
                                                   : go_to_writer();
    }
    return std::move(trail_);
  }

  // Each of these takes one step back, and returns false at the end of the trail.

  bool stop(End end) {
    trail_.end = end;
    return false;
  }

  /// To an operand of the present instruction.
  bool go_to(const x86::Operand& operand) {
    if (operand.is_constant()) return stop(End::constant);
    if (operand.where == x86::rsp && !may_follow_stack_pointer_) {
      // It is the address of a local variable, and how the frame was set up is of no interest.
      trail_.frame = here();
      if (tracked_.where == x86::rbp && latest_calculation_) trail_.source = latest_calculation_;
      return stop(End::computed);
    }
    const x86::Register loaded = std::exchange(tracked_, operand).where;
    if (operand.where != x86::in_memory) return true;
    may_follow_stack_pointer_ = is_index_scaled_ = false;
    const auto read = registers_.find_read(here(), operand);
    if (!read || (read->second && value_ && read->second != value_)) return stop(End::computed);
    load_ = {here(), read->first, operand.size, read->second ? read->second : value_};
    restored_ = saves_registers(here()) ? loaded : x86::no_register;
    return true;
  }

  bool go_to_writer() {
    const Point reader = here();
    const Writer writer = find_writer(history_, reader, tracked_.where, std::exchange(loop_step_, 0));
    if (writer.kind == Writer::Kind::none) return go_to_parent();
    trail_.source = writer.point;
    if (writer.kind != Writer::Kind::instruction)
      return stop(writer.kind == Writer::Kind::gap ? End::gap : End::kernel);

    const uint32_t reader_depth = history_.step_at(reader).depth;
    if (history_.step_at(writer.point).depth > reader_depth &&
        (x86::set_of(tracked_.where) & x86::results) != 0) {
      if (!value_) value_ = registers_.evaluate_result(writer.point, tracked_).number;
      add_bounded(trail_.returns, {writer.point, reader_depth, value_});
      const HeapRole role = heap_.call_around(writer.point).role;
      if ((role == HeapRole::allocates || role == HeapRole::reallocates) &&
          !heap_.call_around(reader).exists()) {
        // The program may have kept only half of the pointer.
        if (tracked_.size != 8)
          trail_.returns.back().value = value_ =
              registers_
                  .evaluate_result(writer.point,
                                   {tracked_.where, history_.instruction_at(writer.point).pointer_bytes()})
                  .number;
        trail_.block = value_.value_or(0);
        return stop(value_ == 0U ? End::constant : End::allocated);
      }
    }
    return go_through(x86::derive(history_.instruction_at(writer.point), tracked_));
  }

  /// A child's first thread begins with the registers that its parent had.
  bool go_to_parent() {
    const TracedCall& call = history_.call_of(here());
    const std::optional<Point> fork =
        call.tid == call.pid ? history_.fork_of(history_.generation_of(here().thread)) : std::nullopt;
    if (!fork) return stop(End::history_begins);
    trail_.source = fork;
    return tracked_.where != x86::rax || stop(End::kernel);
  }

  bool go_to_store() {
    const LastStore last = find_last_store(history_, load_);
    if (const std::optional<Load> moved = last.candidates.empty() ? heap_.before_move(load_) : std::nullopt) {
      add_load();
      load_ = *moved;
      return true;
    }
    if (last.candidates.size() != 1) {
      add_load();
      for (const FoundStore& store : last.candidates) trail_.rivals.push_back({store, load_});
      return stop(!last.candidates.empty() ? End::unordered
                  : last.is_contradicted   ? End::unseen_store
                                           : End::no_store);
    }
    const FoundStore& store = last.candidates[0];
    trail_.source = store.point;
    const x86::Instruction instruction = history_.instruction_at(store.point);
    const std::vector<Window::Access> accesses = history_.accesses_at(store.point);
    const auto first_write = std::ranges::find_if(accesses, &Window::Access::is_write);
    tracked_ = {.where = x86::in_memory, .size = store.size, .offset = store.address - first_write->address};
    const x86::Derivation derivation =
        store.access.is_by_kernel ? x86::Derivation{How::system_call} : x86::derive(instruction, tracked_);

    const bool is_saved_register = restored_ != x86::no_register && derivation.kind == How::copy &&
                                   derivation.left.where == restored_ && saves_registers(store.point);
    if (std::exchange(is_first_load_, false) ||
        (!is_saved_register && !is_spill_of_library(store, instruction))) {
      add_load();
      add_hop({store, load_});
      if (heap_.call_around(store.point).role == HeapRole::frees) return stop(End::freed);
      if (const std::optional<Load> text = text_before(store)) {
        load_ = *text;
        value_ = text->value;
        return true;
      }
    }
    value_ = store.value;
    if (!value_ && load_.value) value_ = slice(*load_.value, store.address - load_.address, store.size);
    return go_through(derivation);
  }

  /// If the store is the zero that ends a string: the bytes of that string which the load read.
  std::optional<Load> text_before(const FoundStore& store) {
    if (store.access.size != 1 || store.value != 0U || !load_.value) return std::nullopt;
    const uint64_t size = store.address - load_.address;
    if (size == 0 || slice(*load_.value, size - 1, 1) == 0) return std::nullopt;
    const Load text = {load_.point, load_.address, size, slice(*load_.value, 0, size)};
    const LastStore last = find_last_store(history_, text);
    // Otherwise the zero alone has spoilt a value that was stored whole.
    const bool is_text = last.candidates.size() == 1 &&
                         last.candidates[0].access.address + last.candidates[0].access.size == store.address;
    return is_text ? std::optional(text) : std::nullopt;
  }

  /// A system library's function keeps a register in its own frame, which tells the program's author nothing.
  bool is_spill_of_library(const FoundStore& store, const x86::Instruction& instruction) {
    const Window::Step step = history_.step_at(store.point);
    if (step.kind != Window::Step::Kind::block || store.access.is_by_kernel || store.size != load_.size ||
        store.access.size != store.size || !is_system_library(history_.code().module_of(*step.block).path))
      return false;
    return std::ranges::any_of(x86::memory_operands(instruction), [](const x86::MemoryOperand& operand) {
      return operand.is_write && operand.address.left.where == x86::rsp &&
             operand.address.right.is_constant();
    });
  }

  bool go_through(const x86::Derivation& derivation) {
    switch (derivation.kind) {
      case How::kept:
        return true;
      case How::copy:
        if (value_) value_ = slice(*value_, derivation.skipped, derivation.left.size);
        return go_to(derivation.left);
      case How::choice:
        return go_through_choice(derivation);
      case How::arithmetic:
        return go_through_arithmetic(derivation);
      case How::system_call:
        return stop(End::kernel);
      case How::unknown:
        break;
    }
    return stop(End::computed);
  }

  /// The flags are not known, but the values mostly show which way a conditional move went.
  bool go_through_choice(const x86::Derivation& choice) {
    if (value_) value_ = slice(*value_, 0, choice.left.size);
    const std::optional<uint64_t> left = registers_.evaluate(here(), choice.left).number;
    const std::optional<uint64_t> right = registers_.evaluate(here(), choice.right).number;
    if (!value_ || left == right) return stop(End::computed);
    return go_to(left == value_ || (!left && right != value_) ? choice.left : choice.right);
  }

  bool go_through_arithmetic(const x86::Derivation& arithmetic) {
    const bool is_repeat = !calculations_.insert(history_.instruction_at(here()).ip).second;
    if ((is_repeat && aim_ == Aim::value) || ++calculation_count_ > max_calculations)
      return stop(End::computed);
    latest_calculation_ = here();
    const bool is_sum = arithmetic.operation == Operation::add;
    const bool is_whole = tracked_.offset == 0 && tracked_.size >= arithmetic.width;
    const std::optional<uint64_t> result = is_whole ? value_ : std::nullopt;
    const x86::Operand &left = arithmetic.left, &right = arithmetic.right;
    if (left.is_constant() && right.is_constant()) return stop(End::constant);
    // glibc hides the links between freed blocks with an xor.
    const HeapRole role =
        arithmetic.operation == Operation::xor_ ? heap_.call_around(here()).role : HeapRole::none;
    if (role == HeapRole::reallocates) return stop(End::freed);
    if (role == HeapRole::allocates && right.where == x86::in_memory) {
      value_.reset();
      return go_to(right);
    }
    // It also hides the addresses in a jmp_buf, with a secret in thread-local storage.
    if (arithmetic.operation == Operation::xor_ && right.where == x86::in_memory &&
        x86::memory_operands(history_.instruction_at(here())).at(0).address.kind == How::unknown) {
      value_ = registers_.evaluate(here(), left).number;
      return go_to(left);
    }
    if (is_repeat && right.is_constant() && left.where == tracked_.where && left.where < x86::first_vector &&
        !arithmetic.is_stack_move) {
      loop_step_ = history_.instruction_at(here()).ip;
      value_.reset();
      return go_to(left);
    }

    if (right.is_constant() && result && !arithmetic.is_stack_move &&
        (is_sum || arithmetic.operation == Operation::subtract)) {
      value_ = slice(*result - arithmetic.displacement + (is_sum ? 0 - right.constant : right.constant), 0,
                     left.size);
      return go_to(left);
    }
    if (left.is_constant() || right.is_constant() || left.where == right.where) {
      const x86::Operand& input = left.is_constant() ? right : left;
      value_ = registers_.evaluate(here(), input).number;
      if (arithmetic.operation == Operation::multiply || arithmetic.operation == Operation::shift_left ||
          (is_sum && (left.where == right.where || input.scale > 1)))
        unscale_index(input);
      // The instruction has the address of an array.
      if (is_sum && is_plausible_pointer(arithmetic.displacement + right.constant) &&
          !is_plausible_pointer(value_) && aim_ == Aim::bad_address)
        take_index();
      return go_to(input);
    }
    return go_through_pair(arithmetic, result);
  }

  bool go_through_pair(const x86::Derivation& arithmetic, std::optional<uint64_t> result) {
    Input pointer = {&arithmetic.left, registers_.evaluate(here(), arithmetic.left)};
    Input offset = {&arithmetic.right, registers_.evaluate(here(), arithmetic.right)};
    const auto choose = [&](const Input& input) {
      value_ = input.evaluation.number;
      return go_to(*input.operand);
    };
    // A compiler multiplies by a constant with shifts and sums.
    if (pointer.evaluation.input && pointer.evaluation.input == offset.evaluation.input &&
        !pointer.evaluation.is_constant && !offset.evaluation.is_constant) {
      value_ = offset.evaluation.number;
      unscale_index(*offset.operand);
      return go_to(*offset.operand);
    }
    if (aim_ == Aim::value) {
      is_index_scaled_ = false;
      if (pointer.evaluation.is_constant == offset.evaluation.is_constant) return stop(End::computed);
      return choose(pointer.evaluation.is_constant ? offset : pointer);
    }

    const bool is_sum = arithmetic.operation == Operation::add;
    std::optional<uint64_t>&left = pointer.evaluation.number, &right = offset.evaluation.number;
    const uint64_t scale = arithmetic.right.scale;
    if (is_sum && result && !left && right) left = *result - arithmetic.displacement - *right * scale;
    if (is_sum && result && left && !right && scale == 1) right = *result - arithmetic.displacement - *left;
    if (scale == 1 && arithmetic.operation != Operation::subtract &&
        arithmetic.operation < Operation::shift_left) {
      const std::optional<bool> is_swapped = is_pointer_beside(offset, pointer);
      if (!is_swapped) return stop(End::computed);
      if (*is_swapped) std::swap(pointer, offset);
    }
    // Bits that were set or flipped have spoilt a sound pointer.
    if (aim_ == Aim::bad_address && result && !is_plausible_pointer(result) &&
        (arithmetic.operation == Operation::or_ || arithmetic.operation == Operation::xor_) &&
        (is_plausible_pointer(left) || is_plausible_pointer(right)))
      return stop(End::computed);
    const uint64_t distance = magnitude_of(offset.evaluation.number.value_or(0) * scale);
    if (aim_ != Aim::bad_address || (!is_sum && arithmetic.operation != Operation::subtract) ||
        !is_plausible_pointer(pointer.evaluation.number) || distance < page_bytes)
      return choose(pointer);
    value_ = offset.evaluation.number;
    take_index();
    return go_to(*offset.operand);
  }

  /// Of two inputs whose sum is an address. Empty if that is not known.
  std::optional<bool> is_pointer_beside(const Input& one, const Input& other) {
    const Evaluation &first = one.evaluation, &second = other.evaluation;
    if (first.is_offset != second.is_offset) return second.is_offset;
    const auto is_high = [](std::optional<uint64_t> number) {
      return is_plausible_pointer(number) && number > UINT32_MAX;
    };
    if (is_high(first.number) != is_high(second.number) && (!first.number || !second.number))
      return is_high(first.number);
    if (!is_high(first.number) && !is_high(second.number)) {
      const bool is_pointer = holds_pointer(searcher_, here(), *one.operand);
      if (is_pointer != holds_pointer(searcher_, here(), *other.operand)) return is_pointer;
    }
    if (!first.number || !second.number) return std::nullopt;
    // A null or a small number, and an index of 0.
    if (const bool is_index = is_literal_zero(one); is_index != is_literal_zero(other)) return !is_index;
    if (first.number == second.number) return std::nullopt;
    return is_likelier_pointer(*first.number, *second.number);
  }

  /// Whether it has come from the code, and not from a variable or a call.
  bool is_literal_zero(const Input& input) {
    constexpr size_t max_steps = 32;
    if (input.evaluation.number != 0U) return false;
    if (input.evaluation.is_constant) return true;
    // The dynamic loader saves and restores the arguments of a library's first call.
    const Trail trail = Follower(searcher_, Aim::value, max_steps).from_operand(here(), *input.operand);
    return trail.end == End::constant && trail.hops.empty() && trail.returns.empty();
  }

  /// Of two numbers whose sum is an address.
  static bool is_likelier_pointer(uint64_t one, uint64_t other) {
    if (is_plausible_pointer(one) != is_plausible_pointer(other) &&
        std::min(magnitude_of(one), magnitude_of(other)) >= page_bytes)
      return is_plausible_pointer(one);
    const bool are_small =
        !is_plausible_pointer(std::min(std::max(magnitude_of(one), magnitude_of(other)), uint64_t{1} << 32));
    return are_small ? one == 0 && other != 0 : magnitude_of(one) > magnitude_of(other);
  }

  void take_index() {
    aim_ = Aim::value;
    trail_.is_index = is_index_scaled_ = true;
    trail_.value = value_;
  }

  /// `input`, whose value is `value_`, is multiplied to give what the trail had.
  void unscale_index(const x86::Operand& input) {
    if (is_index_scaled_ && value_ && input.size == 8) trail_.value = value_;
  }

  /// Whether the instruction is a push or a pop, or belongs to the dynamic loader's stub.
  bool saves_registers(Point point) {
    const Window::Step step = history_.step_at(point);
    return step.kind == Window::Step::Kind::block &&
           ((history_.written_by(*step.block, point.position) & x86::set_of(x86::rsp)) != 0 ||
            is_stub(history_.code().function_of(*step.block).name));
  }

  /// A long list keeps its two ends.
  template <class Item>
  static bool add_bounded(std::vector<Item>& list, const Item& item) {
    const bool is_full = list.size() == max_hops;
    if (is_full) list.erase(list.begin() + max_hops / 2);
    list.push_back(item);
    return !is_full;
  }

  void add_load() { add_bounded(trail_.loads, load_); }

  void add_hop(const Hop& hop) {
    const std::vector<Level> level = history_.levels_at(hop.store.point, 1);
    const bool is_new = level.empty() || places_.insert(level[0].hash + level[0].address).second;
    if (!is_new || !add_bounded(trail_.hops, hop)) ++trail_.omitted_hops;
  }

  Searcher& searcher_;
  History& history_;
  RegisterValues& registers_;
  Heap& heap_;
  Aim aim_;
  size_t steps_left_;
  Trail trail_;
  x86::Operand tracked_;
  std::optional<uint64_t> value_;              ///< Of `tracked_`.
  Load load_;                                  ///< If that is in memory.
  x86::Register restored_ = x86::no_register;  ///< The register that `load_` restores.
  bool is_first_load_ = false;  ///< The trail begins at `load_`, so its store is never left out.
  bool may_follow_stack_pointer_ = false;
  std::optional<Point> latest_calculation_;
  uint64_t loop_step_ = 0;  ///< An instruction that advances `tracked_` in a loop, and is to be passed over.
  size_t calculation_count_ = 0;
  bool is_index_scaled_ = false;  ///< The trail has the index, which may still be multiplied by a size.
  std::set<uint64_t> calculations_, places_;
};

}  // namespace

Trail Searcher::follow(Point point, const x86::Operand& operand, Aim aim) {
  return Follower(*this, aim).from_operand(point, operand);
}

Trail Searcher::follow(Point point, const x86::Derivation& address, Aim aim, size_t max_steps) {
  return Follower(*this, aim, max_steps).from_address(point, address);
}

Trail Searcher::follow(const Load& load, Aim aim) { return Follower(*this, aim).from_load(load); }

}  // namespace weft::analysis::crashes
