#pragma once

#include <weft/instructions.hpp>

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"
#include "itrace/x86/goroutine.hpp"
#include "itrace/x86/instruction.hpp"

namespace weft::itrace {

/// Decides when a traced call has ended: when a return or a jump takes the stack pointer above the function's
/// frame.
///
/// Two cases need more care. The stack of a coroutine or a signal handler can also lie above the frame, as an
/// array in a caller's frame. And a goroutine's stack moves, so its frame is known by its distance from the
/// top.
class CallEndDetector {
 public:
  CallEndDetector(const Registers& at_entry, const AddressSpace& space,
                  std::optional<x86::Goroutine> goroutine);

  const std::optional<x86::Goroutine>& goroutine() const { return goroutine_; }
  uint64_t return_address() const { return return_address_; }
  /// check() is needed only after transfers that leave the stack pointer in this range.
  Range watched() const;

  std::optional<TracedCall::End> check(const Registers& registers, x86::Transfer transfer);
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
  /// Set if the traced function is itself a signal handler on the alternate stack. A longjmp can then end the
  /// call by moving the stack pointer down.
  std::optional<Range> own_alternate_stack_;
  bool is_on_other_stack_ = false;
};

}  // namespace weft::itrace
