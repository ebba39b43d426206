#pragma once

#include "capture/recording.hpp"
#include "capture/target_monitor.hpp"
#include "cli/recorder/settings.hpp"

namespace weft::cli {

/// Takes a recording's snapshots, and limits the rate and number of the triggered ones.
class Snapshots {
 public:
  using Printer = std::function<void(const std::string&)>;

  Snapshots(capture::Recording& recording, const RecorderSettings& settings, Printer note, Printer warn);

  /// Returns the path, which is the next free "TRACE.snapshot-N" if none is given. Throws Error.
  std::string take(std::string path);

  /// Takes a snapshot if a trigger has fired or the program has crashed.
  void take_due(const capture::CrashedProcess& crash);
  /// Reports the triggers that were skipped, or that matched nothing.
  void finish();

  uint64_t count() const { return count_; }

 private:
  void on_firing(const capture::Trigger& trigger, uint64_t time_ns, std::optional<uint64_t> length_ns);
  void take_because(const std::string& reason);

  capture::Recording& recording_;
  SnapshotSettings settings_;
  std::string output_path_;
  capture::Triggers triggers_;
  Printer note_;
  Printer warn_;
  std::string due_reason_;  ///< Empty unless a snapshot is due.
  uint64_t count_ = 0;
  uint64_t last_number_ = 0;
  uint64_t triggered_count_ = 0;
  uint64_t too_soon_count_ = 0;
  uint64_t too_many_count_ = 0;
  uint64_t next_allowed_ns_ = 0;
};

}  // namespace weft::cli
