#pragma once

#include "base/clock.hpp"
#include "capture/recording.hpp"
#include "cli/progress.hpp"

namespace weft::cli {

/// A recording, the loop that drains it, and what it prints meanwhile. `record`, `start` and `itrace` differ
/// only in the hooks that they give to run().
class RecordingLoop {
 public:
  struct Hooks {
    /// The loop wakes when one of these is readable. Negative ones are ignored.
    std::function<std::vector<int>()> descriptors;
    /// Called before each drain. False ends the loop.
    std::function<bool()> should_continue;
    std::function<void()> after_drain = [] {};
  };

  /// Throws Error.
  explicit RecordingLoop(const capture::RecordingOptions& options);

  /// Drains the sources until a hook says to stop, the deadline has passed or the disk is nearly full.
  void run(const Hooks& hooks);
  /// Brings the deadline forward. At first there is none.
  void stop_by(uint64_t time_ns) { deadline_ns_ = std::min(deadline_ns_, time_ns); }

  capture::Recording& recording() { return recording_; }
  const capture::Recording& recording() const { return recording_; }

  // These two print without garbling the progress line. Anything else must clear that line first.
  void note(const std::string& text);
  void warn(const std::string& text);
  void clear_progress() { progress_.clear(); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Progress progress_;
  std::vector<std::string> warnings_;
  capture::Recording recording_;
  uint64_t deadline_ns_ = never_ns;
};

}  // namespace weft::cli
