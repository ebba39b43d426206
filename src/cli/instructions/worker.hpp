#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "capture/signals.hpp"

namespace weft::cli {

/// `weft itrace` runs as two processes. A thread in translated code cannot continue without its tracer, so
/// the tracing is done by a forked worker. The parent, which the user started, only waits and forwards
/// signals. If the parent is killed or stopped, the worker can still detach cleanly.
class Worker {
 public:
  /// Forks the worker, and calls `work` there. Returns the exit status, in both processes.
  static int run(const std::function<int(Worker&)>& work);

  const capture::RecorderSignals& signals() const { return signals_; }
  /// Gives the worker its own session, so that signals to the shell's job miss it. A command that was forked
  /// earlier stays in the job.
  ///
  /// A process group of its own would not do. The kernel takes a parent in another group of the same session
  /// for a shell, so the command's end would orphan a job that has no real one, as under cron or systemd. If
  /// any of the job's processes were stopped, all would then get SIGHUP.
  static void leave_session();

  /// Descriptors to poll. One becomes readable when there is an interruption to take, or a child has changed
  /// its state.
  std::vector<int> descriptors() const;
  /// Polls descriptors(). Returns false on a timeout.
  bool wait(uint64_t longest_ns) const;
  /// Takes a signal that was sent to either process. The death of the parent counts as SIGKILL.
  std::optional<capture::RecorderSignals::Interruption> take_interruption();

  bool has_parent() const { return static_cast<bool>(channel_); }
  bool is_parent_stopped() const;
  /// Lets the parent exit with `status`. Also closes the standard streams, since a pipeline may be waiting
  /// for their end.
  void let_parent_exit(int status);

 private:
  Worker(const capture::RecorderSignals& signals, Descriptor channel, pid_t parent)
      : signals_(signals), channel_(std::move(channel)), parent_(parent) {}

  const capture::RecorderSignals& signals_;
  /// The socket to the parent. It brings signals, and carries an early exit status back.
  Descriptor channel_;
  pid_t parent_;
};

}  // namespace weft::cli
