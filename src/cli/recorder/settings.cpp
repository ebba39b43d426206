#include "cli/recorder/settings.hpp"

#include "base/units.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "cli/counts.hpp"

namespace weft::cli {
namespace {

constexpr uint64_t smallest_max_bytes = uint64_t{1} << 20;

}  // namespace

std::vector<Option> RecorderOptionParser::options() {
  using Text = const std::string&;
  SnapshotSettings& snapshots = settings_.snapshots;
  std::vector<Option> options = {
      {"-p,--pid", "PID", "Record a running process, and leave it as it was",
       [this](Text text) {
         if (settings_.pid != 0) throw UsageError{"-p can be given once; -a records every process"};
         settings_.pid = capture::parse_pid(text);
       }},
      flag("-a,--all", "Record the whole system", settings_.is_system_wide),
      {"--duration", "TIME", "Stop recording after this long: 500ms, 10s, 2m",
       [this](Text text) {
         settings_.duration_ns = parse_duration_ns(text);
         if (settings_.duration_ns == 0) throw UsageError{"--duration must be more than 0"};
       }},
      {"--max-size", "SIZE", "Keep the trace within this size by removing its oldest files",
       [this](Text text) {
         max_bytes_ = parse_size_bytes(text);
         if (max_bytes_ < smallest_max_bytes) throw UsageError{"--max-size must be at least 1M"};
       }},
      {"--snapshot-on", "TRIGGER",
       "Take a snapshot on 'crash', 'EVENT', 'EVENT if FILTER' or 'SPAN>DURATION'",
       [&snapshots](Text text) {
         if (text == "crash") {
           snapshots.on_crash = true;
         } else {
           snapshots.triggers.push_back(capture::Trigger::parse(text));
         }
       }},
      {"--snapshot-interval", "TIME", "The least time between triggered snapshots (1s)",
       [&snapshots](Text text) { snapshots.interval_ns = parse_duration_ns(text); }},
      {"--max-snapshots", "COUNT", "The most snapshots that triggers take (10)",
       [&snapshots](Text text) { snapshots.max_count = parse_count(text, 0); }},
  };
  const std::vector<Option> first = recording_.options();
  options.insert(options.begin(), first.begin(), first.end());
  return options;
}

RecorderSettings RecorderOptionParser::result(std::vector<std::string> command) const {
  const int subjects =
      (command.empty() ? 0 : 1) + (settings_.pid != 0 ? 1 : 0) + (settings_.is_system_wide ? 1 : 0);
  if (subjects == 0)
    throw UsageError{"there is no command to record; put one after --, or give -p PID or -a"};
  if (settings_.is_system_wide && !command.empty())
    throw UsageError{"-a takes no command; run that between 'weft start NAME -a' and 'weft stop'"};
  if (subjects > 1) throw UsageError{"choose one of a command, -p PID and -a"};
  RecorderSettings settings = settings_;
  settings.command = std::move(command);
  settings.recording = recording_.result();
  settings.recording.max_bytes = max_bytes_;
  if (!settings.command.empty()) settings.recording.program = settings.command[0];
  return settings;
}

}  // namespace weft::cli
