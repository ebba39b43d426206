#pragma once

// What the tracer knows of Linux's system calls on x86.

#include "itrace/address_space.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// A system call as it was entered.
class SystemCall {
 public:
  SystemCall() = default;
  SystemCall(const Registers& at_entry, bool has_32_bit_numbers)
      : registers_(at_entry), is_old_(has_32_bit_numbers) {}

  bool returns_from_handler() const;
  /// The memory whose contents or protection it may change.
  Range remapped(uint64_t result) const;
  bool may_map_code() const;
  /// The signal whose action it sets, or 0.
  int changed_signal() const;

 private:
  Registers registers_;
  bool is_old_ = false;
};

/// Whether translated code can make this 64-bit call by itself: it touches neither mappings, nor signals,
/// nor the set of threads.
bool is_self_contained(uint32_t number);
constexpr uint32_t known_system_calls = 470;

/// Results that the kernel keeps to itself.
enum Restart : int16_t {
  restart_system = -512,
  restart_always = -513,
  restart_without_handler = -514,
  restart_by_block = -516
};

int64_t result_of(const Registers& registers);
/// Whether the thread stands after a system call, with the result that the call gave.
bool has_just_left_system_call(const Registers& registers, const AddressSpace& space);
/// For a thread that the kernel has moved back to its system call, puts it after the call again.
void undo_restart(Registers& registers, uint64_t number);
/// The addresses of a 64-bit file's instructions that make the system call rt_sigaction.
std::vector<uint64_t> find_sigaction_calls(const symbols::ElfFile& file);
/// Where the thread's stack may be written below.
uint64_t free_stack(const Registers& registers);

bool was_interrupted(const Registers& registers);
/// Whether the kernel will make the call again, unless a handler runs first.
bool will_restart(const Registers& registers);
/// A few calls fail with EINTR when a tracer merely stops the thread. This makes them go on instead, unless a
/// handler runs. Returns whether it changed `registers`.
bool restart_if_disturbed(Registers& registers);

/// The kernel saves a step's trap flag in a handler's frame, as if it were the program's, if popf is near.
void clear_saved_trap_flag(const Registers& at_handler, const AddressSpace& space);
/// Whether a 64-bit function's third argument lies where the kernel puts a handler's context.
bool has_signal_frame(const Registers& at_entry);
/// The alternate signal stack, as the frame of a handler that is about to start gives it.
Range alternate_stack(const Registers& at_handler, const AddressSpace& space);

}  // namespace weft::itrace::x86
