#pragma once

#include <weft/instructions.hpp>

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"
#include "itrace/x86/goroutine.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace {

/// Decides when a thread has left the traced function: when a return or a jump takes its stack pointer above
/// the function's frame. A coroutine's stack, or a signal handler's, can lie there too, inside a caller's
/// frame. A goroutine's stack moves, so there the frame is known by its distance from the top.
class ExitRule {
 public:
  ExitRule(const Registers& at_entry, const AddressSpace& space, std::optional<x86::Goroutine> goroutine);

  const std::optional<x86::Goroutine>& goroutine() const { return goroutine_; }
  uint64_t return_address() const { return return_address_; }
  /// Arrivals with a stack pointer outside this need not be shown to check().
  Range watched() const;

  std::optional<TracedCall::End> check(const Registers& registers, x86::Arrival arrival);
  void note_alternate_stack(Range stack) { alternate_stack_ = stack; }

 private:
  std::optional<TracedCall::End> check(const Registers& registers, const x86::Goroutine& goroutine) const;

  const AddressSpace& space_;
  std::optional<x86::Goroutine> goroutine_;
  uint64_t goroutine_depth_bytes_ = 0;
  uint64_t return_address_;
  uint64_t sp_after_return_;
  Range above_frame_;
  Range alternate_stack_;
  /// Set if the function is a signal handler on the alternate stack, so that a longjmp can leave it downwards
  /// too.
  std::optional<Range> own_alternate_stack_;
  bool is_on_other_stack_ = false;
};

}  // namespace weft::itrace
