#include "itrace/call_end_detector.hpp"

#include "itrace/x86/system_calls.hpp"

namespace weft::itrace {
namespace {

/// The translator's stack check tests the top byte of a difference, so its bounds must stay below 2^56.
constexpr Range all_addresses = {0, uint64_t{1} << 55};

}  // namespace

CallEndDetector::CallEndDetector(const Registers& at_entry, const AddressSpace& space,
                                 std::optional<x86::Goroutine> goroutine)
    : space_(space),
      goroutine_(goroutine),
      return_address_(space.read_word(at_entry.sp(), at_entry.word_bytes())),
      sp_after_return_(at_entry.sp() + at_entry.word_bytes()) {
  if (goroutine) goroutine_depth_bytes_ = goroutine->stack(space).end - at_entry.sp();
  const Mapping* const stack = space.mapping_at(at_entry.sp());
  above_frame_ = {at_entry.sp() + 1, (stack != nullptr ? stack->range.end : sp_after_return_) + 1};
  const Range alternate = x86::alternate_stack(at_entry, space);
  if (x86::has_signal_frame(at_entry) && alternate.contains(at_entry.sp())) own_alternate_stack_ = alternate;
}

Range CallEndDetector::watched() const {
  return goroutine_ || is_on_other_stack_ || own_alternate_stack_ ? all_addresses : above_frame_;
}

std::optional<TracedCall::End> CallEndDetector::check(const Registers& registers, x86::Transfer transfer) {
  using enum x86::Transfer;
  if (transfer == direct) return std::nullopt;
  if (goroutine_) return check(registers, *goroutine_);
  if (registers.ip() == return_address_ && registers.sp() == sp_after_return_)
    return TracedCall::End::returned;
  if (transfer == switched_by_jump && own_alternate_stack_ &&
      !own_alternate_stack_->contains(registers.sp())) {
    return TracedCall::End::unwound;
  }
  const bool is_above = above_frame_.contains(registers.sp()) && !alternate_stack_.contains(registers.sp());

  if (transfer == switched_by_return || (transfer == switched_by_jump && !is_above))
    is_on_other_stack_ = is_above;
  if (!is_above || is_on_other_stack_) return std::nullopt;
  return transfer == switched_by_jump ? TracedCall::End::unwound : TracedCall::End::returned;
}

std::optional<TracedCall::End> CallEndDetector::check(const Registers& registers,
                                                      const x86::Goroutine& goroutine) const {
  const Range stack = goroutine.stack(space_);
  if (!stack.contains(registers.sp()) || stack.end - registers.sp() >= goroutine_depth_bytes_)
    return std::nullopt;
  return registers.ip() == return_address_ ? TracedCall::End::returned : TracedCall::End::unwound;
}

}  // namespace weft::itrace
