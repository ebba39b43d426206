#include "cli/recorder/snapshots.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/recorder/tracedat_output.hpp"

namespace weft::cli {

Snapshots::Snapshots(capture::Recording& recording, const RecorderSettings& settings, Printer note,
                     Printer warn)
    : recording_(recording),
      settings_(settings.snapshots),
      output_path_(settings.recording.output_path),
      triggers_(recording.written_trace(), settings_.triggers, std::bind_front(&Snapshots::on_firing, this)),
      note_(std::move(note)),
      warn_(std::move(warn)) {
  // WEFT_SNAPSHOT matters only if the recording discards old events.
  const bool discards_events =
      settings.recording.max_bytes != 0 || settings.recording.keep ||
      std::ranges::any_of(settings.recording.channels, [](const auto& channel) { return channel.overwrite; });
  if (discards_events || !settings_.triggers.empty()) recording.set_watcher(&triggers_);
}

std::string Snapshots::take(std::string path) {
  for (struct stat status{}; path.empty();) {
    ++last_number_;
    path = is_tracedat_path(output_path_)
               ? fmt::format("{}snapshot-{}.dat", output_path_.substr(0, output_path_.rfind("dat")),
                             last_number_)
               : fmt::format("{}.snapshot-{}", recording_.path(), last_number_);
    if (::lstat(path.c_str(), &status) == 0) path.clear();
  }
  if (is_tracedat_path(path)) check_tracedat_path(path);
  recording_.write_snapshot(recording_folder(path), is_tracedat_path(path));
  if (is_tracedat_path(path)) deliver_tracedat(path, recording_.reserve_bytes(), note_);
  ++count_;
  return path;
}

void Snapshots::take_because(const std::string& reason) {
  try {
    note_(fmt::format("snapshot in {}: {}", take({}), reason));
  } catch (const Error& error) {
    warn_(fmt::format("no snapshot, though {}: {}", reason, error.what()));
  }
}

void Snapshots::on_firing(const capture::Trigger& trigger, uint64_t time_ns,
                          std::optional<uint64_t> length_ns) {
  if (!due_reason_.empty() || time_ns < next_allowed_ns_ || triggered_count_ >= settings_.max_count) {
    ++(triggered_count_ >= settings_.max_count ? too_many_count_ : too_soon_count_);
    return;
  }
  ++triggered_count_;
  next_allowed_ns_ = time_ns + settings_.interval_ns;
  due_reason_ = length_ns ? fmt::format("{} took {}", trigger.pattern, format_duration(*length_ns))
                : trigger.text.empty() ? "the program asked"
                                       : trigger.text;
  recording_.set_held(true);
}

void Snapshots::take_due(const capture::CrashedProcess& crash) {
  if (!due_reason_.empty()) {
    take_because(due_reason_);
    due_reason_.clear();
    recording_.set_held(false);
  }
  // A crash is exempt from the rate limit, as its snapshot matters most.
  if (crash.signal != 0 && settings_.on_crash && triggered_count_++ <= settings_.max_count) {
    recording_.mark_crash(crash.pid, crash.signal);
    take_because(fmt::format("the program crashed with SIG{}", ::sigabbrev_np(crash.signal)));
  }
}

void Snapshots::finish() {
  if (too_soon_count_ + too_many_count_ != 0) {
    const std::string too_soon =
        settings_.interval_ns != 0
            ? fmt::format("came within {} of one that did", format_duration(settings_.interval_ns))
            : "came while one was being taken";
    const std::string too_many =
        fmt::format("came after the limit of {}", format_count_of(settings_.max_count, "snapshot"));
    note_(fmt::format("{} took no snapshot of their own: they {}",
                      format_count_of(too_soon_count_ + too_many_count_, "more trigger"),
                      too_many_count_ == 0   ? too_soon
                      : too_soon_count_ == 0 ? too_many
                                             : too_soon + ", or " + too_many));
  }
  for (const std::string& text : triggers_.find_unmatched()) {
    warn_(
        fmt::format("--snapshot-on '{}' fits no event or span that was recorded; 'weft list' shows their "
                    "names and fields",
                    text));
  }
}

}  // namespace weft::cli
