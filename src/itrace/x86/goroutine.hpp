#pragma once

#include <optional>

#include "itrace/address_space.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// A goroutine of Go 1.17 or later, known by the address of the runtime's `g`:
///
///   0 stack.lo | 8 stack.hi | ... | 48 m | 56 sched.sp | 64 sched.pc | 72 sched.g
///
/// `sched` is the saved context, which the runtime's `gogo` restores to resume the goroutine.
class Goroutine {
 public:
  /// The goroutine that a thread is running; nothing if the thread is on the scheduler's stack (g0), or in C
  /// code.
  static std::optional<Goroutine> running(Registers registers, const AddressSpace& space) {
    const Goroutine goroutine(registers[r14]);
    const uint64_t g0 = space.read_word(space.read_word(goroutine.address_ + m_offset, 8), 8);
    const bool is_valid = goroutine.stack(space).contains(registers.sp()) &&
                          space.read_word(goroutine.address_ + sched_g_offset, 8) == goroutine.address_;
    return is_valid && g0 != goroutine.address_ ? std::optional(goroutine) : std::nullopt;
  }
  /// The goroutine that a thread in `gogo` is switching to.
  static Goroutine being_resumed(Registers registers) { return Goroutine(registers[rbx] - sched_offset); }

  /// The stack's present bounds. The runtime moves a stack to grow or shrink it.
  Range stack(const AddressSpace& space) const {
    return {space.read_word(address_, 8), space.read_word(address_ + 8, 8)};
  }
  uint64_t resume_address(const AddressSpace& space) const {
    return space.read_word(address_ + sched_pc_offset, 8);
  }
  /// A word that `gogo` writes to as it resumes this goroutine.
  uint64_t written_on_resume() const { return address_ + sched_offset; }

  auto operator<=>(const Goroutine&) const = default;

 private:
  static constexpr uint64_t m_offset = 48, sched_offset = 56, sched_pc_offset = 64, sched_g_offset = 72;

  explicit Goroutine(uint64_t address) : address_(address) {}

  uint64_t address_;
};

/// Most Go functions begin by checking that the stack has room. If it has none, or the goroutine is to be
/// preempted, they call the runtime and then jump back to their first instruction:
///
///   entry: cmp rsp, [r14 + 16];  jbe grow;  body: ...      grow: call runtime.morestack;  jmp entry
///
/// Returns `body`, which runs exactly once per call; nothing if the code at `entry` has no such check.
std::optional<uint64_t> find_stack_check_end(AddressSpace& space, uint64_t entry);

}  // namespace weft::itrace::x86
