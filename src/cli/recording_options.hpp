#pragma once

// The options that say what to record, which every command that records takes.

#include "capture/options.hpp"
#include "cli/command.hpp"

namespace weft::cli {

class RecordingOptionParser {
 public:
  /// The options refer to this object.
  std::vector<Option> options();

  /// The parsed options. Throws UsageError.
  capture::RecordingOptions result() const;

 private:
  capture::ChannelOptions& channel() { return options_.channels.back(); }
  void select(std::vector<capture::Selection>& selections, const std::string& pattern);
  void add_filter(const std::string& expression);
  void start_channel(const std::string& name);

  capture::RecordingOptions options_ = {.channels = {{}}};
  /// The list that the latest -e or -u of this channel went to.
  std::vector<capture::Selection>* latest_selections_ = nullptr;
};

}  // namespace weft::cli
