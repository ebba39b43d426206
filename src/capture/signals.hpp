#pragma once

#include <sys/resource.h>

#include <csignal>
#include <optional>

#include "base/descriptor.hpp"

namespace weft::capture {

/// Prepares the process for recording, permanently. Signals arrive through a signalfd, so that none ends the
/// recorder before it has cleaned up, and the soft limit on descriptors is raised to the hard one.
class RecorderSignals {
 public:
  struct Interruption {
    int signal;
    /// A terminal sends its signals to the whole foreground job, and so to the program too.
    bool is_from_terminal;
  };

  /// With `handles_user_signals`, SIGUSR1 and SIGUSR2 count as interruptions too.
  explicit RecorderSignals(bool handles_user_signals = false);
  RecorderSignals(const RecorderSignals&) = delete;

  /// Also readable when a child has ended.
  int descriptor() const { return signals_.get(); }
  /// The next request to stop: SIGINT, SIGTERM, SIGHUP or SIGQUIT.
  std::optional<Interruption> take_interruption() const;

  /// Gives a forked child the settings that weft itself was started with.
  void restore_in_child() const;

 private:
  Descriptor signals_;
  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  rlimit original_descriptor_limit_{};
};

}  // namespace weft::capture
