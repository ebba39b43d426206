#pragma once

#include "itrace/call.hpp"
#include "itrace/call_events.hpp"

namespace weft::itrace {

struct Outcome {
  uint64_t entries = 0;  ///< Into the function, skipped ones included.
  uint64_t calls = 0;
  uint64_t instructions = 0;
  std::map<TracedCall::End, uint64_t> ends;
};

/// Watches a process and its descendants for calls of the function, traces those, and then lets go. It
/// collects every child of weft's that ends. Construct it and call it on one thread, with SIGCHLD blocked.
class Tracer final : public capture::Source {
 public:
  explicit Tracer(const Options& options);
  /// Lets go, whatever has happened.
  ~Tracer() override;

  /// Throws Error if the function is ambiguous in that file, which is better said before it runs.
  void check_program(const std::string& path);

  void start(capture::Output& output, const capture::Target& target) override;
  uint64_t drain() override;
  /// Asks every thread to stop, so that it can be returned to native code and released.
  void stop() override;
  /// Waits for that.
  void finish() override;
  std::string explain_silence() const override { return {}; }

  /// Whether no thread is traced any more.
  bool is_done() const { return tracees_.empty(); }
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
  };

  void attach(pid_t pid);
  Tracee& adopt(pid_t tid);
  bool handle_next();
  void handle_stop(Tracee& tracee, int status);
  void handle_signal(Tracee& tracee);
  void handle_exec(pid_t tid);
  void handle_end(pid_t tid, int status);
  void dispatch(Tracee& tracee, const Stop& stop);
  void begin_call(Tracee& tracee);
  void end_call(Tracee& tracee);
  void let_run(Tracee& tracee, int signal, bool is_interrupted);
  void release(Tracee& tracee);
  void fail(const Error& error);
  template <class Action>
  void try_to(Action action);

  capture::Output* output_ = nullptr;
  Descriptor file_;
  Shared shared_;
  std::optional<CallEvents> events_;
  std::map<pid_t, Tracee> tracees_;
  pid_t first_pid_ = 0;
  bool is_stopping_ = false;
  bool has_searched_ = false;
  uint64_t active_calls_ = 0;
  uint64_t next_flush_ns_ = 0;
  Outcome outcome_;
  std::optional<Error> failure_;
  std::optional<int> exit_status_;
};

}  // namespace weft::itrace
