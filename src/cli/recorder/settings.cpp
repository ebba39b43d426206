#include "cli/recorder/settings.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "cli/counts.hpp"

namespace weft::cli {
namespace {

constexpr uint64_t smallest_max_bytes = uint64_t{1} << 20;

void add_pids(std::vector<pid_t>& pids, std::string_view list) {
  // Lists from pidof and pgrep have spaces or line breaks.
  std::string text(trim(list));
  std::ranges::replace_if(text, [](char letter) { return letter == ',' || letter == '\n'; }, ' ');
  std::string_view rest = text;
  do {
    const pid_t pid = capture::parse_pid(std::string(take_until(rest, ' ')));
    if (std::ranges::count(pids, pid) == 0) pids.push_back(pid);
    rest = trim(rest);
  } while (!rest.empty());
}

}  // namespace

std::vector<Option> RecorderOptionParser::options() {
  using Text = const std::string&;
  SnapshotSettings& snapshots = settings_.snapshots;
  std::vector<Option> options = {
      {.names = "-p,--pid",
       .value_name = "PID",
       .help = "Record a running process and its descendants; give several with commas or spaces",
       .apply = [this](Text list) { add_pids(settings_.pids, list); },
       .takes_more_numbers = true},
      flag("--no-children", "Leave out the descendants of the -p processes", settings_.leaves_children_out),
      {"--cgroup", "CGROUP", "Record every process in a cgroup or below it: system.slice/web.service",
       [this](Text path) {
         if (path.empty()) throw UsageError{"--cgroup is empty"};
         if (!settings_.cgroup.empty())
           throw UsageError{"--cgroup can be given once; name a cgroup that holds both"};
         settings_.cgroup = path;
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
      {"--keep-slower-than", "TIME",
       "Count every span, and keep detail only around those slower than this: 50ms",
       [this](Text text) {
         slower_than_ns_ = parse_duration_ns(text);
         if (slower_than_ns_ == 0) throw UsageError{"--keep-slower-than must be more than 0"};
       }},
      {"--keep-per-hour", "SIZE",
       "The most detail that --keep-slower-than keeps at once, and then in an hour (128M)",
       [this](Text text) {
         hourly_bytes_ = parse_size_bytes(text);
         if (*hourly_bytes_ < smallest_max_bytes) throw UsageError{"--keep-per-hour must be at least 1M"};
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
  const auto target_count =
      std::ranges::count(std::array{!command.empty(), !settings_.pids.empty(), !settings_.cgroup.empty(),
                                    settings_.is_system_wide},
                         true);
  if (target_count == 0)
    throw UsageError{"there is no command to record; put one after --, or give -p PID, --cgroup PATH or -a"};
  if (settings_.is_system_wide && !command.empty())
    throw UsageError{"-a takes no command; run that between 'weft start NAME -a' and 'weft stop'"};
  if (target_count > 1) throw UsageError{"choose one of a command, -p PID, --cgroup PATH and -a"};
  if (settings_.leaves_children_out && settings_.pids.empty()) throw UsageError{"--no-children needs -p PID"};
  RecorderSettings settings = settings_;
  settings.command = std::move(command);
  settings.recording = recording_.result();
  settings.recording.max_bytes = max_bytes_;
  if (hourly_bytes_ && slower_than_ns_ == 0) throw UsageError{"--keep-per-hour needs --keep-slower-than"};
  if (slower_than_ns_ != 0) {
    if (std::ranges::any_of(settings.recording.channels, &capture::ChannelOptions::overwrite)) {
      throw UsageError{
          "--keep-slower-than and --overwrite are two ways to keep less; choose one, and bound the trace "
          "with "
          "--max-size"};
    }
    settings.recording.keep = {slower_than_ns_, hourly_bytes_.value_or(capture::KeepOptions().hourly_bytes)};
  }
  if (!settings.command.empty()) settings.recording.program = settings.command[0];
  for (const std::string& word : settings.command) settings.recording.arguments.append(word).push_back('\0');
  settings.recording.is_of_cgroup = !settings.cgroup.empty();
  return settings;
}

}  // namespace weft::cli
