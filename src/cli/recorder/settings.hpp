#pragma once

// The options of `record` and `start`: what to record, of whom, for how long, and when to take snapshots.

#include "capture/triggers.hpp"
#include "cli/recording_options.hpp"

namespace weft::cli {

struct SnapshotSettings {
  std::vector<capture::Trigger> triggers;
  bool on_crash = false;
  uint64_t interval_ns = 1'000'000'000;
  uint64_t max_count = 10;
};

struct RecorderSettings {
  capture::RecordingOptions recording;
  /// Exactly one of these four.
  std::vector<std::string> command;
  std::vector<pid_t> pids;
  std::string cgroup;
  bool is_system_wide = false;
  bool leaves_children_out = false;  ///< Of `pids`.

  uint64_t duration_ns = 0;
  SnapshotSettings snapshots;
};

class RecorderOptionParser {
 public:
  /// They refer to this object.
  std::vector<Option> options();
  /// Throws UsageError.
  RecorderSettings result(std::vector<std::string> command) const;

 private:
  RecordingOptionParser recording_;
  RecorderSettings settings_;
  uint64_t max_bytes_ = 0;
  uint64_t slower_than_ns_ = 0;
  std::optional<uint64_t> hourly_bytes_;
};

}  // namespace weft::cli
