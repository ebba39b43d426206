#pragma once

#include "itrace/call.hpp"
#include "itrace/call_events.hpp"
#include "itrace/system_call_restart.hpp"

namespace weft::itrace {

struct Outcome {
  uint64_t entries = 0;  ///< Into the function, skipped ones included.
  uint64_t calls = 0;
  uint64_t instructions = 0;
  std::map<TracedCall::End, uint64_t> ends;
};

/// Watches a process and its descendants for calls of the function, traces those, and then lets go. It
/// collects every child of weft's that ends. SIGCHLD must be blocked.
class Tracer final : public capture::Source {
 public:
  explicit Tracer(const Options& options);

  /// Throws Error if the function is ambiguous in that file, which is better said before it runs.
  void check_program(const std::string& path);

  void start(capture::Output& output, const capture::Target& target) override;
  /// Takes hold of the target, calls `work`, and lets go whatever has happened. Only in `work` is there
  /// anything to drain, stop or finish.
  ///
  /// It does all that on a thread of its own. ptrace detaches only a stopped thread, and a stop interrupts
  /// the system call that the thread is in; but the end of the tracer's thread releases the others
  /// undisturbed.
  void hold(const std::function<void()>& work);
  uint64_t drain() override;
  /// Takes the breakpoints away, and asks the threads that are in calls to stop, to be returned to native
  /// code.
  void stop() override;
  /// Waits for that. Nothing is written to the trace afterwards.
  void finish() override;
  std::string explain_silence() const override { return {}; }

  /// Whether every call has ended, and no other is waited for.
  bool has_finished() const;
  /// Whether no thread needs the tracer any more. One can need it after finish(), to see an interrupted
  /// system call through.
  bool is_done() const;
  /// Whether the first process has been stopped by job control.
  bool is_target_stopped() const;
  /// Whether the locations have been looked for in a whole program.
  bool has_searched() const { return has_searched_; }
  bool has_seen_tracepoints() const { return shared_.has_seen_tracepoints; }
  const Location& function() const { return shared_.function; }
  const std::optional<Location>& until() const { return shared_.until; }
  const Outcome& outcome() const { return outcome_; }
  /// What made it let go early.
  const std::optional<Error>& failure() const { return failure_; }
  /// Of the first process, as a shell gives it, if it has ended.
  std::optional<int> exit_status() const { return exit_status_; }

 private:
  struct Tracee {
    explicit Tracee(pid_t tid) : thread(tid) {}

    Thread thread;
    std::shared_ptr<Process> process;  ///< Null for the command before its exec.
    std::unique_ptr<Call> call;
    SystemCallRestart restart;
    bool is_in_group_stop = false;
    /// After stop(): whether it runs natively, with no breakpoint, and need not be stopped again.
    bool is_native = false;
    /// Whether it would have been released, but for its `restart`.
    bool is_lingering = false;
  };

  void attach(pid_t pid);
  Tracee& adopt(pid_t tid);
  void let_go();
  uint64_t watch_sleeps();
  void update_breakpoints(Tracee& tracee);
  void spread_breakpoints(Tracee& changer);
  void protect_pending_sigcont(Tracee& tracee);
  bool handle_next();
  void handle_stop(Tracee& tracee, int status);
  void handle_signal(Tracee& tracee);
  void handle_exec(pid_t tid);
  void remove(pid_t tid, TracedCall::End end, bool has_registers = false);
  void dispatch(Tracee& tracee, const Stop& stop);
  void handle_breakpoint(Tracee& tracee);
  void begin_call(Tracee& tracee, uint64_t entry);
  void take_call_from(Tracee& tracee);
  void end_call(const CallRecord& record);
  void end_parked_calls(Process& process, TracedCall::End end);
  void let_run(Tracee& tracee, int signal, bool is_interrupted);
  bool set_breakpoints(Tracee& tracee, bool is_interrupted);
  void release(Tracee& tracee);
  void fail(const Error& error);
  void try_to(const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      fail(error);
    }
  }
  bool wants_calls() const { return outcome_.calls < shared_.options.calls; }

  capture::Output* output_ = nullptr;
  Descriptor file_;
  Shared shared_;
  std::optional<CallEvents> events_;
  std::map<pid_t, Tracee> tracees_;
  const Tracee* stopped_ = nullptr;  ///< The one whose stop is being handled.
  capture::Target target_{};
  bool is_stopping_ = false;
  bool has_searched_ = false;
  uint64_t active_calls_ = 0;
  uint64_t next_flush_ns_ = 0;
  uint64_t next_look_ns_ = 0;
  pid_t latest_looked_at_ = 0;
  Outcome outcome_;
  std::optional<Error> failure_;
  std::optional<int> exit_status_;
};

}  // namespace weft::itrace
