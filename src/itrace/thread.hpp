#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "itrace/quiet_breakpoint.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace {

using x86::Registers;

/// Thrown when a thread has been killed under the tracer's hands. Its end is reported like any other.
struct ThreadGone {};

/// Signals as the kernel keeps them.
using SignalSet = uint64_t;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

/// What a thread stops with as it enters or leaves a system call.
constexpr int system_call_signal = SIGTRAP | 0x80;

/// Why a thread has stopped, where that concerns its course.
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
  bool is_quiet_breakpoint() const { return is_signal(SIGSTOP, POLL_IN); }
  bool is_ptrace_breakpoint() const { return is_signal(SIGTRAP, TRAP_HWBKPT); }
  /// How it reports a step that ended in its code for a probe.
  bool is_step_through_probe() const { return is_signal(SIGTRAP, SI_USER) || is_signal(SIGTRAP, TRAP_BRKPT); }
  bool is_trap_instruction() const { return is_signal(SIGTRAP, SI_KERNEL); }
  /// How the kernel reports a step into a signal handler.
  bool is_handler_entry() const { return is_signal(SIGTRAP, SIGTRAP); }
  /// Whether an instruction caused the signal.
  bool is_fault() const;
};

/// A thread under ptrace. Unless they say otherwise, its methods need it stopped, and throw ThreadGone.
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
  /// In the slots of replay/x86/registers.hpp.
  std::vector<uint64_t> register_slots(Registers general) const;

  siginfo_t signal_info() const;
  void set_signal_info(const siginfo_t& info) const;
  SignalSet signal_mask() const;
  void set_signal_mask(SignalSet mask) const;
  /// Whether a trap, fault or breakpoint has raised a signal that no stop has reported yet.
  bool has_unreported_fault() const;
  uint64_t event_message() const;
  SystemCallInfo system_call_info() const;

  /// At most x86::max_breakpoints. They leave the program's code as it is, and its children inherit none.
  /// They are quiet ones where the kernel allows. Throws Error if the machine has none to give.
  void set_breakpoints(const std::vector<Breakpoint>& breakpoints);
  /// The same for a thread that may be running. False if it has to be stopped for that.
  bool set_quiet_breakpoints(const std::vector<Breakpoint>& breakpoints);
  /// Makes set_breakpoints() use only ptrace's breakpoints from now on. The thread need not be stopped.
  void avoid_quiet_breakpoints() { allows_quiet_breakpoints_ = false; }
  bool allows_quiet_breakpoints() const { return allows_quiet_breakpoints_; }
  /// Whether any is ptrace's own, which raises SIGTRAP.
  bool has_ptrace_breakpoints() const { return debug_control_ != 0; }
  /// Whether it has hit one of those since this was last asked.
  bool take_ptrace_breakpoint_hit() const;
  /// Whether it has hit a quiet one since forget_hits().
  bool has_hit_breakpoint() const;
  void forget_hits();
  /// Makes the signal that it has stopped for pending again, and resumes it. Call end_postponement() at the
  /// next stop that is not postponed.
  void postpone(int signal);
  void end_postponement();

  /// Makes Until::signal stop at system calls too.
  void stop_at_system_calls(bool is_wanted) { stops_at_system_calls_ = is_wanted; }
  void resume(Until until, int signal = 0);
  /// After a stop that changes nothing.
  void resume_as_before() { resume(until_); }
  /// Lets the kernel deliver `signal` and finish what it was doing, and stops again before any instruction.
  void resume_briefly(int signal = 0);
  /// Stays in a job-control stop until the process is continued.
  void listen();
  /// Asks a thread that may be running to stop. Its next stop, of whatever kind, uses up the request.
  void interrupt();
  bool is_interrupted() const { return is_interrupted_; }
  void note_stop() { is_interrupted_ = false; }
  /// How many of its stops have ended.
  uint64_t resumptions() const { return resumptions_; }
  void detach() const;

 private:
  long request(int operation, uint64_t address = 0, const void* data = nullptr) const;
  void set_debug_register(size_t number, uint64_t value) const;

  pid_t tid_;
  Until until_ = Until::signal;
  bool stops_at_system_calls_ = false;
  bool is_interrupted_ = false;
  bool allows_quiet_breakpoints_ = true;
  uint64_t resumptions_ = 0;
  QuietBreakpoint quiet_breakpoints_[x86::max_breakpoints];
  /// The debug registers, as set through ptrace. One that was ever used stays taken.
  uint64_t debug_addresses_[x86::max_breakpoints] = {};
  uint64_t debug_control_ = 0;
  SignalSet postponed_ = 0;
};

}  // namespace weft::itrace
