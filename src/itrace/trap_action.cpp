#include "itrace/trap_action.hpp"

#include <sys/syscall.h>

#include "base/proc.hpp"
#include "itrace/signal_mask.hpp"
#include "itrace/x86/remote_calls.hpp"

namespace weft::itrace {
namespace {

constexpr uint64_t default_handler = 0, ignoring_handler = 1;

bool has_trap_in(const TaskStatus& status, std::string_view set) {
  return (status.number(set, 16) & signal_bit(SIGTRAP)) != 0;
}

}  // namespace

void TrapAction::read(Thread& thread) {
  const TaskStatus status(thread.tid());
  if (has_trap_in(status, "SigCgt")) {
    handler_ = x86::RemoteCalls::can_make_system_calls(thread, status)
                   ? x86::RemoteCalls(thread, space_).signal_handler(SIGTRAP)
                   : default_handler;
  } else {
    const bool is_ignored = has_trap_in(status, "SigIgn") || ignored_signals_.contains(SIGTRAP);
    handler_ = is_ignored ? ignoring_handler : default_handler;
  }
}

void TrapAction::note_change(Registers registers) {
  if (registers[x86::rax] == SYS_rt_sigaction && registers[x86::rdi] == SIGTRAP && registers[x86::rsi] != 0)
    handler_ = space_.read_word(registers[x86::rsi], sizeof(uint64_t));
}

void TrapAction::restore(Thread& thread, bool was_pending) {
  const TaskStatus status(thread.tid());
  const uint64_t handler = handler_.value_or(default_handler);
  const bool was_reset = handler > ignoring_handler && !has_trap_in(status, "SigCgt");
  if (was_reset && x86::RemoteCalls::can_make_system_calls(thread, status))
    x86::RemoteCalls(thread, space_).set_signal_handler(SIGTRAP, handler);
  if (handler == ignoring_handler) ignored_signals_.add(SIGTRAP);
  if (handler <= ignoring_handler && has_trap_in(status, "SigCgt")) invalidate();

  // If SIGTRAP had no handler, nothing shows whether it was blocked. Assume that it was if the neighbouring
  // signals are, as after sigfillset.
  constexpr SignalSet neighbours = signal_bit(SIGILL) | signal_bit(SIGABRT);
  const SignalSet mask = thread.signal_mask();
  if (was_reset || was_pending || (mask & neighbours) == neighbours)
    thread.set_signal_mask(mask | signal_bit(SIGTRAP));
  if (was_pending) ::syscall(SYS_tkill, thread.tid(), SIGTRAP);
}

}  // namespace weft::itrace
