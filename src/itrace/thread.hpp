#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "itrace/perf_breakpoint.hpp"
#include "itrace/x86/extended_state.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace {

using x86::Registers;

/// Thrown when a thread is killed while the tracer is working on it. waitpid reports its exit as usual.
struct ThreadGone {};

/// A set of signals in the kernel's format, one bit each.
using SignalSet = uint64_t;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

/// The stop signal at a system call's entry and exit, under PTRACE_O_TRACESYSGOOD.
constexpr int system_call_signal = SIGTRAP | 0x80;

/// Why a thread has stopped. Forks, execs, exits and group stops are handled before a Stop is made.
struct Stop {
  enum class Kind : uint8_t { signal, system_call, breakpoint, interruption };

  Kind kind;
  siginfo_t signal{};

  static Stop step() {
    Stop stop = {Kind::signal};
    stop.signal.si_signo = SIGTRAP;
    stop.signal.si_code = TRAP_TRACE;
    return stop;
  }

  bool is_signal(int number, int code) const {
    return kind == Kind::signal && signal.si_signo == number && signal.si_code == code;
  }
  bool is_step() const { return is_signal(SIGTRAP, TRAP_TRACE); }
  /// The signals by which the kernel reports the two kinds of breakpoint.
  bool is_perf_breakpoint() const { return is_signal(SIGSTOP, POLL_IN); }
  bool is_ptrace_breakpoint() const { return is_signal(SIGTRAP, TRAP_HWBKPT); }
  /// How the kernel reports a single step over a uprobe.
  bool is_step_through_probe() const { return is_signal(SIGTRAP, SI_USER) || is_signal(SIGTRAP, TRAP_BRKPT); }
  bool is_trap_instruction() const { return is_signal(SIGTRAP, SI_KERNEL); }
  /// How the kernel reports a step into a signal handler.
  bool is_handler_entry() const { return is_signal(SIGTRAP, SIGTRAP); }
  /// Whether an instruction caused the signal.
  bool is_fault() const;
};

/// A thread under ptrace. Unless noted otherwise, a method requires the thread to be stopped, and can throw
/// ThreadGone.
class Thread {
 public:
  enum class Until : uint8_t { signal, system_call, step };

  struct SystemCallInfo {
    bool is_entry = false;
    bool has_32_bit_numbers = false;
  };

  explicit Thread(pid_t tid) : tid_(tid) {}
  /// False, with errno set, if the kernel refuses.
  static bool seize(pid_t tid);

  pid_t tid() const { return tid_; }

  Registers registers() const;
  void set_registers(const Registers& registers) const;
  /// The general and vector registers, in the layout of replay/x86/registers.hpp.
  std::vector<uint64_t> register_slots(Registers general) const;
  x86::VectorRegisters vector_registers() const;

  siginfo_t signal_info() const;
  void set_signal_info(const siginfo_t& info) const;
  SignalSet signal_mask() const;
  void set_signal_mask(SignalSet mask) const;
  /// Whether a trap, fault or breakpoint has raised a signal that no stop has reported yet.
  bool has_unreported_fault() const;
  uint64_t event_message() const;
  SystemCallInfo system_call_info() const;

  /// Sets up to x86::max_breakpoints hardware breakpoints: through perf where the kernel allows, and
  /// otherwise through ptrace. They do not change the program's code, and children do not inherit them.
  /// Throws Error if no debug register is free.
  void set_breakpoints(const std::vector<Breakpoint>& breakpoints);
  /// Sets them through perf alone, which works on a running thread. Returns false if the thread must be
  /// stopped for set_breakpoints() instead.
  bool set_perf_breakpoints(const std::vector<Breakpoint>& breakpoints);
  /// Makes set_breakpoints() use only ptrace's breakpoints from now on. The thread need not be stopped.
  void avoid_perf_breakpoints() { allows_perf_breakpoints_ = false; }
  bool allows_perf_breakpoints() const { return allows_perf_breakpoints_; }
  /// Whether any breakpoint is set through ptrace, and so raises SIGTRAP.
  bool has_ptrace_breakpoints() const { return debug_control_ != 0; }
  /// Whether the thread has hit a ptrace breakpoint since the last call of this method.
  bool take_ptrace_breakpoint_hit() const;
  /// Whether the thread has hit a perf breakpoint since clear_hits().
  bool has_hit_breakpoint() const;
  void clear_hits();
  /// Blocks the signal that the thread has stopped for, queues it again, and resumes the thread. Call
  /// unblock_requeued() at the next stop that is handled normally.
  void requeue_signal(int signal);
  void unblock_requeued();

  /// Makes Until::signal stop at system calls too.
  void stop_at_system_calls(bool is_wanted) { stops_at_system_calls_ = is_wanted; }
  void resume(Until until, int signal = 0);
  /// Resumes the thread in the same way as last time.
  void resume_as_before() { resume(until_); }
  /// Lets the kernel deliver `signal` and finish what it was doing. The thread stops again before it runs any
  /// instruction.
  void resume_briefly(int signal = 0);
  /// Leaves the thread in its group stop until SIGCONT.
  void listen();
  /// Sends PTRACE_INTERRUPT; the thread may be running. Its next stop of any kind cancels the request.
  void interrupt();
  bool is_interrupted() const { return is_interrupted_; }
  void note_stop() { is_interrupted_ = false; }
  /// How often the tracer has resumed the thread.
  uint64_t resumptions() const { return resumptions_; }
  void detach() const;

 private:
  long request(int operation, uint64_t address = 0, const void* data = nullptr) const;
  void set_debug_register(size_t number, uint64_t value) const;

  pid_t tid_;
  Until until_ = Until::signal;
  bool stops_at_system_calls_ = false;
  bool is_interrupted_ = false;
  bool allows_perf_breakpoints_ = true;
  uint64_t resumptions_ = 0;
  PerfBreakpoint perf_breakpoints_[x86::max_breakpoints];
  /// The addresses that were set through ptrace. The kernel never frees such a debug register for perf again.
  uint64_t debug_addresses_[x86::max_breakpoints] = {};
  uint64_t debug_control_ = 0;
  SignalSet requeued_ = 0;
};

}  // namespace weft::itrace
