#pragma once

#include "capture/launch.hpp"
#include "cli/recorder/recording_loop.hpp"
#include "cli/recorder/snapshots.hpp"

namespace weft::cli {

/// Runs one recording from start to end. Failures throw Error.
class Recorder {
 public:
  /// Lets a session pause, snapshot or stop the recording.
  struct Controller {
    int descriptor = -1;
    /// Called before each drain. False ends the recording.
    std::function<bool()> poll;
    /// Called before the complete trace is converted and its folder removed.
    std::function<void()> release_folder;
  };

  /// Returns with the sources started and the program running.
  explicit Recorder(const RecorderSettings& settings);

  /// Records until the target has ended, the time is up, or the user or the controller says so; then
  /// completes the trace, and converts it if it is to be a trace.dat.
  void record(const Controller& controller);
  /// Closes the sources, waits for a command that still runs, and returns the exit status.
  int await_end();

  capture::Recording& recording() { return loop_.recording(); }
  /// Where the trace is, or will be once it has been converted.
  const std::string& path() const { return file_ ? file_->path : loop_.recording().path(); }
  const std::optional<TraceFile>& file() const { return file_; }
  Snapshots& snapshots() { return snapshots_; }
  /// Null unless weft started the program.
  const capture::Launch* launch() const { return launch_; }
  const std::vector<std::string>& warnings() const { return loop_.warnings(); }

 private:
  std::unique_ptr<capture::TargetMonitor> open_target(const RecorderSettings& settings);
  void follow_target(const Controller& controller);
  bool take_interruption();

  capture::RecorderSignals signals_;
  std::optional<TraceFile> file_;
  RecordingLoop loop_;
  Snapshots snapshots_;
  capture::Launch* launch_ = nullptr;
  std::unique_ptr<capture::TargetMonitor> monitor_;
  uint64_t duration_ns_;
  int interruption_ = 0;
  int interruption_count_ = 0;
};

}  // namespace weft::cli
