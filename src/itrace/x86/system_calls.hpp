#pragma once

// What the tracer knows of Linux's system calls on x86.

#include "itrace/address_space.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// A system call, as the registers at its entry describe it.
class SystemCall {
 public:
  SystemCall() = default;
  SystemCall(const Registers& at_entry, bool has_32_bit_numbers)
      : registers_(at_entry), is_compat_(has_32_bit_numbers) {}

  bool returns_from_handler() const;
  /// The memory whose contents or protection it may change.
  Range remapped(uint64_t result) const;
  /// The pages that munmap or mremap has taken away, if any.
  std::optional<Range> unmapped(uint64_t result) const;
  /// Whether those are now at `result`.
  bool has_moved_pages(uint64_t result) const { return result != 0 && result != registers_.raw.rdi; }
  bool may_map_code() const;
  /// The signal whose action it sets, or 0.
  int changed_signal() const;

 private:
  Registers registers_;
  bool is_compat_ = false;
};

/// Whether translated code may make this 64-bit system call without a stop: it affects no mappings, signals
/// or threads.
bool can_run_in_cache(uint32_t number);
constexpr uint32_t known_system_calls = 470;

/// The kernel's internal error codes for restarting a system call. A tracer sees them, but a program never
/// does.
enum Restart : int16_t {
  erestartsys = -512,
  erestartnointr = -513,
  erestartnohand = -514,
  erestart_restartblock = -516
};

int64_t result_of(const Registers& registers);
/// Whether the thread is stopped right after a system call instruction, with the call's result in rax.
bool has_just_left_system_call(const Registers& registers, const AddressSpace& space);
/// After the kernel has moved the instruction pointer back to restart a system call, moves it forward again.
void undo_restart(Registers& registers, uint64_t number);
/// The addresses of a 64-bit file's instructions that make the system call rt_sigaction.
std::vector<uint64_t> find_sigaction_calls(const symbols::ElfFile& file);
/// The aligned address below the red zone. The tracer may write to the stack below it.
uint64_t below_red_zone(const Registers& registers);

bool was_interrupted(const Registers& registers);
/// Whether the kernel will make the call again, unless a handler runs first.
bool will_restart(const Registers& registers);
/// Some calls, such as epoll_wait, fail with EINTR when a tracer merely stops the thread. This makes the
/// kernel restart them unless a handler runs. Returns whether it changed `registers`.
bool restart_after_eintr(Registers& registers);

/// Clears the tracer's trap flag in a new signal frame. The kernel saves it there as the program's if the
/// step was at a popf.
void clear_saved_trap_flag(const Registers& at_handler, const AddressSpace& space);
/// Whether the kernel seems to have called this 64-bit function as a signal handler: its third argument
/// points just above the return address.
bool has_signal_frame(const Registers& at_entry);
/// Reads the alternate signal stack from the ucontext of a handler that is about to start.
Range alternate_stack(const Registers& at_handler, const AddressSpace& space);

}  // namespace weft::itrace::x86
