#include "itrace/thread.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "replay/x86/registers.hpp"

namespace weft::itrace {
namespace {

const void* as_pointer(uint64_t number) { return reinterpret_cast<const void*>(number); }

}  // namespace

bool Stop::is_fault() const {
  constexpr SignalSet faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                               signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGSYS);
  return kind == Kind::signal && signal.si_code > 0 && (signal_bit(signal.si_signo) & faults) != 0;
}

bool Thread::seize(pid_t tid) {
  constexpr uint64_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                               PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  return ::ptrace(PTRACE_SEIZE, tid, nullptr, options) == 0;
}

long Thread::request(int operation, uint64_t address, const void* data) const {
  const long result = ::ptrace(static_cast<__ptrace_request>(operation), tid_, address, data);
  if (result < 0 && errno == ESRCH) throw ThreadGone();
  return result;
}

Registers Thread::registers() const {
  Registers registers;
  request(PTRACE_GETREGS, 0, &registers.raw);
  return registers;
}

void Thread::set_registers(const Registers& registers) const { request(PTRACE_SETREGS, 0, &registers.raw); }

std::vector<uint64_t> Thread::register_slots(Registers general) const {
  std::vector<uint64_t> slots(replay::x86::slot_count);
  for (unsigned number = 0; number < x86::register_count; ++number)
    slots[number] = general[static_cast<x86::Register>(number)];
  slots[replay::x86::flags_slot] = general.raw.eflags & ~(x86::trap_flag | x86::resume_flag);
  user_fpregs_struct vector{};
  request(PTRACE_GETFPREGS, 0, &vector);
  std::memcpy(&slots[replay::x86::first_vector_slot], vector.xmm_space, sizeof vector.xmm_space);
  return slots;
}

siginfo_t Thread::signal_info() const {
  siginfo_t info{};
  request(PTRACE_GETSIGINFO, 0, &info);
  return info;
}

void Thread::set_signal_info(const siginfo_t& info) const { request(PTRACE_SETSIGINFO, 0, &info); }

SignalSet Thread::signal_mask() const {
  SignalSet mask = 0;
  request(PTRACE_GETSIGMASK, sizeof mask, &mask);
  return mask;
}

void Thread::set_signal_mask(SignalSet mask) const { request(PTRACE_SETSIGMASK, sizeof mask, &mask); }

bool Thread::has_unreported_fault() const {
  Stop pending = {Stop::Kind::signal};
  for (__ptrace_peeksiginfo_args range = {0, 0, 1};; ++range.off) {
    if (request(PTRACE_PEEKSIGINFO, reinterpret_cast<uint64_t>(&range), &pending.signal) <= 0) return false;
    if (pending.is_quiet_breakpoint()) return true;
    if (pending.is_fault() && (signal_mask() & signal_bit(pending.signal.si_signo)) == 0) return true;
  }
}

uint64_t Thread::event_message() const {
  unsigned long message = 0;
  request(PTRACE_GETEVENTMSG, 0, &message);
  return message;
}

void Thread::set_breakpoints(const std::vector<uint64_t>& addresses) {
  const auto set_debug_register = [&](size_t number, uint64_t value) {
    if (request(PTRACE_POKEUSER, offsetof(user, u_debugreg) + number * sizeof value, as_pointer(value)) == 0)
      return;
    throw errno_error(errno, "cannot set a hardware breakpoint",
                      "end any profiler or debugger that holds the CPU's debug registers");
  };
  uint64_t control = 0;
  for (size_t number = 0; number < x86::max_breakpoints; ++number) {
    const uint64_t address = number < addresses.size() ? addresses[number] : 0;
    if (debug_addresses_[number] == 0 && quiet_breakpoints_[number].watch(tid_, address)) continue;
    if (address == 0) continue;
    if (debug_addresses_[number] != address) set_debug_register(number, address);
    debug_addresses_[number] = address;
    control |= uint64_t{1} << (2 * number);
  }
  if (debug_control_ != control) set_debug_register(7, control);
  debug_control_ = control;
}

bool Thread::has_hit_breakpoint() const {
  return std::ranges::any_of(quiet_breakpoints_, &QuietBreakpoint::has_hit);
}

void Thread::forget_hits() { std::ranges::for_each(quiet_breakpoints_, &QuietBreakpoint::forget_hits); }

void Thread::postpone(int signal) {
  // The kernel puts a signal back, with its details, if it is blocked when the tracer passes it on.
  postponed_ |= signal_bit(signal);
  set_signal_mask(signal_mask() | postponed_);
  resume(until_, signal);
}

void Thread::end_postponement() {
  if (postponed_ != 0) set_signal_mask(signal_mask() & ~std::exchange(postponed_, 0));
}

void Thread::resume(Until until, int signal) {
  until_ = until;
  const int operation = until == Until::signal ? PTRACE_CONT
                        : until == Until::step ? PTRACE_SINGLESTEP
                                               : PTRACE_SYSCALL;
  request(operation, 0, as_pointer(signal));
}

void Thread::resume_briefly(int signal) {
  interrupt();
  resume(Until::signal, signal);
}

void Thread::listen() const { request(PTRACE_LISTEN); }
void Thread::interrupt() const { ::ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr); }
void Thread::detach() const { request(PTRACE_DETACH); }

}  // namespace weft::itrace
