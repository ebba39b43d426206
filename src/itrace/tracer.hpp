#pragma once

#include "itrace/call.hpp"
#include "itrace/call_events.hpp"
#include "itrace/held_calls.hpp"
#include "itrace/system_call_restart.hpp"

namespace weft::itrace {

struct Outcome {
  uint64_t entries = 0;  ///< Entries into the function, including skipped ones.
  uint64_t calls = 0;
  uint64_t instructions = 0;
  std::map<TracedCall::End, uint64_t> ends;
  std::optional<TracedCall> first_crash;
};

/// Watches a process and its descendants for calls of the function, traces those calls, and detaches. It
/// reaps all of weft's children. SIGCHLD must be blocked.
class Tracer final : public capture::Source {
 public:
  explicit Tracer(const Options& options);

  /// Throws Error if the function's name is ambiguous in that file, so that the user hears of it before the
  /// program runs.
  void check_program(const std::string& path);

  void start(capture::Output& output, const capture::Target& target) override;
  /// Attaches to the target, calls `work`, and detaches even if that throws. drain(), stop() and finish()
  /// have an effect only inside `work`.
  ///
  /// All this runs on a new thread. PTRACE_DETACH needs the tracee to be stopped, which would interrupt its
  /// system call. But when the tracing thread exits, the kernel detaches its tracees without waking them.
  void run_attached(const std::function<void()>& work);
  uint64_t drain() override;
  /// Removes the breakpoints, and interrupts the threads in traced calls so that they can return to native
  /// code.
  void stop() override;
  /// Waits until all threads run natively. Nothing is written to the trace afterwards.
  void finish() override;
  std::string explain_silence() const override { return {}; }

  /// Whether every traced call has ended, and no more are expected.
  bool has_finished() const;
  /// Whether the tracer can exit. Even after finish(), it may have to complete a system call that it
  /// interrupted.
  bool is_done() const;
  /// Whether the first process has been stopped by job control.
  bool is_target_stopped() const;
  /// After attaching to a running process: whether the function has been looked up in it.
  bool has_searched() const { return has_searched_; }
  bool is_tracing_every_thread() const { return active_calls_ >= tracees_.size(); }
  bool has_seen_tracepoints() const { return context_.has_seen_tracepoints; }
  const std::optional<Location>& function() const { return context_.function; }
  const std::optional<Location>& until() const { return context_.until; }
  const Outcome& outcome() const { return outcome_; }
  /// How many of the outcome's instructions --last has kept, once the tracer has finished.
  uint64_t kept_instructions() const { return held_.written_instructions(); }
  /// The error that ended the tracing early, if any.
  const std::optional<Error>& failure() const { return failure_; }
  /// The exit status of the first process, in the shell's form, once it has exited.
  std::optional<int> exit_status() const { return exit_status_; }

 private:
  struct Tracee {
    explicit Tracee(pid_t tid) : thread(tid) {}

    Thread thread;
    std::shared_ptr<Process> process;  ///< Null for the command before its exec.
    std::unique_ptr<Call> call;
    SystemCallRestart restart;
    bool is_in_group_stop = false;
    bool has_begun_call = false;
    /// After stop(): whether the thread runs natively, has no breakpoints, and need not be stopped again.
    bool is_native = false;
    /// Whether the thread is attached only until `restart` has completed its system call.
    bool is_kept_for_restart = false;
  };

  void attach(pid_t pid);
  Tracee& find_or_add(pid_t tid);
  void detach_all();
  uint64_t poll_sleeps();
  void update_breakpoints(Tracee& tracee);
  void update_siblings(Tracee& changer);
  void protect_sigcont(Tracee& tracee);
  static constexpr pid_t any_thread = -1;
  bool handle_next(pid_t wanted = any_thread);
  void handle_each_thread();
  bool answer_requests();
  void handle_stop(Tracee& tracee, int status);
  void handle_signal(Tracee& tracee);
  void handle_exec(pid_t tid);
  void remove(pid_t tid, TracedCall::End end, bool has_registers = false);
  void dispatch(Tracee& tracee, const Stop& stop);
  void handle_breakpoint(Tracee& tracee);
  void begin_call(Tracee& tracee, uint64_t entry);
  void begin_thread(Tracee& tracee);
  void start_call(Tracee& tracee, const std::string& function, const CallEndDetector& end_detector);
  bool wants_thread(const Tracee& tracee) const {
    return context_.options.follows_threads() && tracee.process && !tracee.has_begun_call && !is_stopping_;
  }
  bool uncount_skipped_entry(const Process& process, Registers& registers);
  void take_call_from(Tracee& tracee);
  void end_call(CallRecord& record);
  void end_parked_calls(Process& process, TracedCall::End end);
  void resume_natively(Tracee& tracee, int signal, bool is_interrupted);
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
  bool wants_calls() const { return outcome_.calls < context_.options.calls; }

  capture::Output* output_ = nullptr;
  Descriptor file_;
  TracerContext context_;
  std::optional<CallEvents> events_;
  HeldCalls held_{context_.options};
  std::map<pid_t, Tracee> tracees_;
  const Tracee* stopped_ = nullptr;  ///< The tracee whose stop is being handled.
  capture::Target target_{};
  bool is_stopping_ = false;
  bool has_searched_ = false;
  uint64_t active_calls_ = 0;
  uint64_t spin_until_ns_ = 0;
  uint64_t next_flush_ns_ = 0;
  uint64_t next_poll_ns_ = 0;
  pid_t latest_polled_tid_ = 0;
  Outcome outcome_;
  std::optional<Error> failure_;
  std::optional<int> exit_status_;
};

}  // namespace weft::itrace
