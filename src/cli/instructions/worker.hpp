#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "capture/signals.hpp"

namespace weft::cli {

/// The process that does the tracing. A thread in translated code cannot go on without its tracer, so the
/// process that the user started, the front, only waits and passes signals on. Killing or stopping it then
/// leaves the worker free to let go.
class Worker {
 public:
  /// Forks the worker, and calls `work` there. Returns the exit status, in both processes.
  static int run(const std::function<int(Worker&)>& work);

  const capture::RecorderSignals& signals() const { return signals_; }
  /// Moves out of reach of what is sent to the user's whole job. A command that was forked before stays in
  /// it.
  static void leave_job();

  /// One of them is readable when there is an interruption to take, or a child has changed its state.
  std::vector<int> descriptors() const;
  /// Waits for that. False if the time ran out.
  bool wait(uint64_t longest_ns) const;
  /// A signal to either process. The death of the front counts as SIGKILL.
  std::optional<capture::RecorderSignals::Interruption> take_interruption();

  bool has_front() const { return static_cast<bool>(channel_); }
  bool is_front_stopped() const;
  /// Lets the front exit with this status, and gives up the standard streams, which others may wait on.
  void dismiss_front(int status);

 private:
  Worker(const capture::RecorderSignals& signals, Descriptor channel, pid_t front)
      : signals_(signals), channel_(std::move(channel)), front_(front) {}

  const capture::RecorderSignals& signals_;
  Descriptor channel_;  ///< Interruptions come in, and an early exit status goes out.
  pid_t front_;
};

}  // namespace weft::cli
