#include "itrace/x86/fragment_plan.hpp"

#include <algorithm>

#include "itrace/x86/probe_site.hpp"

namespace weft::itrace::x86 {
namespace {

using Kind = Instruction::Kind;

// A longer fragment logs less and stops the thread less often, but more of it is never run.
constexpr size_t max_steps = 120;
/// A fragment may be longer after a stack switch, since a longjmp's switch and its final jump must be in one
/// fragment.
constexpr size_t max_switching_steps = max_steps + 40;
constexpr size_t max_blocks = 24;
constexpr size_t max_guesses = 6;  ///< Branches whose usual way is not known.
static_assert(max_switching_steps <= UINT8_MAX && max_switching_steps <= replay::max_block_instructions &&
              max_blocks <= replay::max_run_blocks);

class Planner {
 public:
  Planner(FragmentPlan& plan, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log,
          Logging logging, const PathProfile& profile, const std::function<bool(uint64_t)>& is_translated)
      : plan_(plan),
        space_(space),
        stop_points_(stop_points),
        log_(log),
        logging_(logging),
        profile_(profile),
        is_translated_(is_translated) {}

  void plan(uint64_t address) {
    plan_.steps.clear();
    plan_.open_calls.clear();
    plan_.starts_with_counter = false;
    const Mapping* const mapping = space_.code_at(address);
    if (mapping == nullptr || !mapping->is_readable) return;
    plan_.is_mutable = mapping->is_mutable();
    is_hot_ = profile_.is_hot(address);
    while (add_block(address)) {
      ++blocks_;
      FragmentPlan::Step& last = plan_.steps.back();
      if (!chooses_next(last) || plan_.is_mutable || blocks_ == max_blocks) break;
      address = last.next;
      const Mapping* const next = space_.mapping_at(address);
      if (next == nullptr || !next->is_executable || next->is_mutable()) break;
    }
  }

 private:
  static bool can_translate(const Instruction& instruction) {
    return instruction.kind != Kind::compat_system_call && instruction.kind != Kind::pop_flags &&
           instruction.kind != Kind::special && instruction.kind != Kind::unknown;
  }

  Instruction fetch(uint64_t address, uint64_t limit) {
    if (!window_.contains(address) ||
        (window_.end - address < max_instruction_bytes && window_.end < limit)) {
      // Each page costs the kernel more than copying from it does.
      const uint64_t page = address - address % page_bytes;
      const uint64_t begin = std::max(page, address - std::min<uint64_t>(address, bytes_behind));
      const uint64_t end = std::min(
          {begin + sizeof buffer_, std::max(page + page_bytes, address + max_instruction_bytes), limit});
      window_ = {begin, std::max(address, begin + space_.read(begin, {buffer_, end - begin}).size())};
    }
    return decode({buffer_ + (address - window_.begin), window_.end - address}, address, false);
  }

  replay::FunctionId function_at(uint64_t address) {
    if (!rest_of_function_.contains(address)) {
      function_ = space_.function_at(address);
      rest_of_function_ = space_.rest_of_function(address);
    }
    return function_;
  }

  /// Adds the basic block at `address` to the plan. Returns false if its first instruction cannot be
  /// translated.
  bool add_block(uint64_t address) {
    const uint64_t limit = space_.mapping_at(address)->range.end;
    replay::Block& block = plan_.block;
    block.restart(address, function_at(address));
    const size_t first = plan_.steps.size();
    std::vector<replay::AccessSite> sites;
    while (plan_.steps.size() < (switch_detector_.is_switching() ? max_switching_steps : max_steps) &&
           address < limit && !stop_points_.contains(address) && function_at(address) == block.function) {
      const Instruction instruction = fetch(address, limit);
      if (!can_translate(instruction) || may_be_probe(instruction, space_) ||
          stop_points_.needs_registers(instruction) ||
          (stop_points_.notice(instruction) && stop_points_.contains(address))) {
        break;
      }
      const MemoryUse use = logging_.has_memory ? find_memory_use(instruction, false) : MemoryUse();
      // A thread that stops just after a copy is put back on it, so the copy must not overwrite itself.
      if (!CapturePlanner::can_capture(use) || (use.is_copy() && plan_.is_mutable)) break;
      if (use.is_atomic && logging_.orders_threads) {
        if (!plan_.steps.empty()) break;
        plan_.starts_with_counter = true;
      }
      const bool reads_clock = logging_.has_times && replay::is_timed(instruction.ending());
      Captures captures =
          logging_.has_memory || reads_clock
              ? captures_.add(use, reads_clock, static_cast<uint8_t>(block.lengths.size()), sites)
              : Captures();
      block.append(instruction.bytes());
      block.ending = instruction.ending();
      const Transfer transfer = switch_detector_.transfer_of(instruction);
      block.has_switched_stack = is_switch(transfer);
      address = instruction.end();
      plan_.steps.push_back(
          {instruction, replay::empty_run, address, transfer, std::move(captures), captures_.words()});
      // In mutable code a store ends the block, since it may overwrite the next instruction.
      if (instruction.kind != Kind::plain || use.form == MemoryUse::Form::repeated ||
          (plan_.is_mutable && instruction.writes_memory))
        break;
    }
    run_ = log_.extend(run_, block, sites);
    for (size_t index = first; index < plan_.steps.size(); ++index) plan_.steps[index].run = run_;
    return !block.lengths.empty();
  }

  bool is_new(uint64_t address) const {
    return std::ranges::none_of(std::span(plan_.steps).subspan(first_step_of_round_),
                                [&](const auto& step) { return step.instruction.address == address; });
  }

  /// Sets where the step goes, and says whether the fragment should follow it there.
  bool chooses_next(FragmentPlan::Step& step) {
    const Instruction& instruction = step.instruction;
    if (step.captures.is_copy) return false;
    if (instruction.ending() == replay::Ending::call) plan_.open_calls.push_back(instruction.end());
    switch (instruction.kind) {
      case Kind::call:
        step.next = instruction.target;
        // Most code runs too seldom to repay a copy of the function that it calls. But with --times each new
        // fragment costs a stop, which blurs the times.
        return (is_hot_ || logging_.has_times) && is_new(step.next);
      case Kind::return_:
        step.next = 0;
        if (plan_.open_calls.empty() || is_switch(step.transfer)) return false;
        step.next = plan_.open_calls.back();
        plan_.open_calls.pop_back();
        return true;
      case Kind::indirect_call:
      case Kind::indirect_jump:
        step.next = 0;
        // Outside the fragment's own calls, a jump may end the traced call, which only the lookup checks.
        if (is_hot_ && !plan_.open_calls.empty() && !is_switch(step.transfer))
          step.next = profile_.usual_successor(instruction.end()).value_or(0);
        return step.next != 0 && is_new(step.next);
      case Kind::system_call:
        return false;
      case Kind::jump:
        step.next = instruction.target;
        break;
      case Kind::branch:
      case Kind::counted_branch:
        if (const auto usual = profile_.usual_successor(instruction.end());
            usual && instruction.kind == Kind::branch) {
          if (usual == instruction.target) step.next = instruction.target;
          break;
        }
        // A branch backwards is most likely a loop's.
        if (instruction.kind == Kind::branch && instruction.target <= instruction.address) {
          step.next = instruction.target;
          return false;
        }
        if (++guesses_ == max_guesses) return false;
        break;
      default:
        break;
    }
    if (is_hot_) return is_new(step.next) || unrolls(step.next);
    return is_new(step.next) && (!plan_.open_calls.empty() || !is_translated_(step.next));
  }

  /// Begins another round if `next` leads back to the fragment's start, and a whole round fits.
  bool unrolls(uint64_t next) {
    const size_t steps = plan_.steps.size(), rounds = ++rounds_;
    if (next != plan_.steps.front().instruction.address || !plan_.open_calls.empty() ||
        steps + steps / rounds > max_steps || blocks_ + blocks_ / rounds > max_blocks) {
      return false;
    }
    first_step_of_round_ = steps;
    return true;
  }

  FragmentPlan& plan_;
  AddressSpace& space_;
  StopPoints& stop_points_;
  replay::LogWriter& log_;
  Logging logging_;
  const PathProfile& profile_;
  const std::function<bool(uint64_t)>& is_translated_;
  bool is_hot_ = false;
  size_t first_step_of_round_ = 0;  ///< Of an unrolled loop.
  replay::RunId run_ = replay::empty_run;
  CapturePlanner captures_;
  StackSwitchDetector switch_detector_;
  size_t blocks_ = 0, guesses_ = 0, rounds_ = 0;
  replay::FunctionId function_ = 0;
  Range rest_of_function_;
  Range window_;
  static constexpr size_t bytes_behind = 256;
  uint8_t buffer_[1024];
};

}  // namespace

void plan_fragment(FragmentPlan& plan, uint64_t address, AddressSpace& space, StopPoints& stop_points,
                   replay::LogWriter& log, Logging logging, const PathProfile& profile,
                   const std::function<bool(uint64_t)>& is_translated) {
  Planner(plan, space, stop_points, log, logging, profile, is_translated).plan(address);
}

}  // namespace weft::itrace::x86
