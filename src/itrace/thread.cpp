#include "itrace/thread.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "replay/x86/registers.hpp"

namespace weft::itrace {
namespace {

constexpr size_t status_register = 6, control_register = 7;

size_t debug_register_offset(size_t number) { return offsetof(user, u_debugreg) + number * sizeof(uint64_t); }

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

x86::VectorRegisters Thread::vector_registers() const {
  std::vector<uint8_t> state(x86::extended_state_bytes(UINT64_MAX, false));
  iovec buffer = {state.data(), state.size()};
  // The request fails on a CPU without xsave, where the registers are at the same places in the older format.
  if (request(PTRACE_GETREGSET, NT_X86_XSTATE, &buffer) != 0) request(PTRACE_GETFPREGS, 0, state.data());
  return x86::VectorRegisters::from(state);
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
    if (pending.is_perf_breakpoint()) return true;
    if (pending.is_fault() && (signal_mask() & signal_bit(pending.signal.si_signo)) == 0) return true;
  }
}

uint64_t Thread::event_message() const {
  unsigned long message = 0;
  request(PTRACE_GETEVENTMSG, 0, &message);
  return message;
}

Thread::SystemCallInfo Thread::system_call_info() const {
  __ptrace_syscall_info info{};
  request(PTRACE_GET_SYSCALL_INFO, sizeof info, &info);
  return {info.op == PTRACE_SYSCALL_INFO_ENTRY, info.arch == AUDIT_ARCH_I386};
}

void Thread::set_debug_register(size_t number, uint64_t value) const {
  if (request(PTRACE_POKEUSER, debug_register_offset(number), as_pointer(value)) == 0) return;
  throw errno_error(errno, "cannot set a hardware breakpoint",
                    "end any profiler or debugger that holds the CPU's debug registers");
}

void Thread::set_breakpoints(const std::vector<Breakpoint>& breakpoints) {
  constexpr uint64_t on_write_of_8_bytes = 0b1001;
  uint64_t control = 0;
  for (size_t number = 0; number < x86::max_breakpoints; ++number) {
    const Breakpoint breakpoint = number < breakpoints.size() ? breakpoints[number] : Breakpoint();
    if (!allows_perf_breakpoints_) {
      perf_breakpoints_[number] = {};
    } else if (debug_addresses_[number] == 0 && perf_breakpoints_[number].watch(tid_, breakpoint)) {
      continue;
    }
    if (breakpoint.address == 0) continue;
    const uint64_t kind_bits = uint64_t{0b1111} << (16 + 4 * number);
    if (debug_addresses_[number] != breakpoint.address) {
      // While the register is still set up as an 8-byte watchpoint, the kernel would refuse an unaligned
      // address.
      if ((debug_control_ & kind_bits) != 0)
        set_debug_register(control_register, debug_control_ &= ~kind_bits);
      set_debug_register(number, breakpoint.address);
    }
    debug_addresses_[number] = breakpoint.address;
    control |= uint64_t{1} << (2 * number);
    if (breakpoint.is_write) control |= on_write_of_8_bytes << (16 + 4 * number);
  }
  if (debug_control_ != control) set_debug_register(control_register, control);
  debug_control_ = control;
}

bool Thread::set_perf_breakpoints(const std::vector<Breakpoint>& breakpoints) {
  if (!allows_perf_breakpoints_) return false;
  for (size_t number = 0; number < x86::max_breakpoints; ++number) {
    const Breakpoint breakpoint = number < breakpoints.size() ? breakpoints[number] : Breakpoint();
    if (debug_addresses_[number] != 0 || !perf_breakpoints_[number].watch(tid_, breakpoint)) return false;
  }
  return true;
}

bool Thread::take_ptrace_breakpoint_hit() const {
  if (!has_ptrace_breakpoints()) return false;
  uint64_t status = 0;
  // The raw system call stores the word, whereas glibc's wrapper returns it and so confuses it with an error.
  ::syscall(SYS_ptrace, PTRACE_PEEKUSER, tid_, debug_register_offset(status_register), &status);
  set_debug_register(status_register, 0);
  return (status & ((1U << x86::max_breakpoints) - 1)) != 0;
}

bool Thread::has_hit_breakpoint() const {
  return std::ranges::any_of(perf_breakpoints_, &PerfBreakpoint::has_hit);
}

void Thread::clear_hits() { std::ranges::for_each(perf_breakpoints_, &PerfBreakpoint::clear_hits); }

void Thread::requeue_signal(int signal) {
  // If a signal is blocked when the tracer delivers it, the kernel queues it again with its siginfo.
  requeued_ |= signal_bit(signal);
  set_signal_mask(signal_mask() | requeued_);
  resume(until_, signal);
}

void Thread::unblock_requeued() {
  if (requeued_ != 0) set_signal_mask(signal_mask() & ~std::exchange(requeued_, 0));
}

void Thread::resume(Until until, int signal) {
  until_ = until;
  const int operation = until == Until::step                                ? PTRACE_SINGLESTEP
                        : until == Until::signal && !stops_at_system_calls_ ? PTRACE_CONT
                                                                            : PTRACE_SYSCALL;
  request(operation, 0, as_pointer(signal));
  ++resumptions_;
}

void Thread::resume_briefly(int signal) {
  interrupt();
  resume(Until::signal, signal);
}

void Thread::listen() {
  request(PTRACE_LISTEN);
  ++resumptions_;
}

void Thread::interrupt() {
  ::ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
  is_interrupted_ = true;
}

void Thread::detach() const { request(PTRACE_DETACH); }

}  // namespace weft::itrace
