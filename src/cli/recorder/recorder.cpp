#include "cli/recorder/recorder.hpp"

#include <fmt/core.h>
#include <poll.h>

#include "base/clock.hpp"
#include "cli/messages.hpp"
#include "cli/recorder/tracedat_output.hpp"

namespace weft::cli {
namespace {

/// How long an interrupted command's shutdown is still recorded.
constexpr uint64_t grace_ns = 2'000'000'000;
constexpr uint64_t descendants_notice_ns = 1'000'000'000;

capture::RecordingOptions with_folder(capture::RecordingOptions options) {
  options.is_converted_afterwards = is_tracedat_path(options.output_path);
  if (options.is_converted_afterwards) check_tracedat_path(options.output_path);
  options.output_path = recording_folder(options.output_path);
  return options;
}

capture::Target find_target(const RecorderSettings& settings) {
  using capture::Target;
  if (!settings.pids.empty()) return {Target::running, settings.pids, !settings.leaves_children_out};
  if (settings.cgroup.empty()) return {Target::system};
  return {.kind = Target::cgroup,
          .group = std::make_shared<capture::Cgroup>(capture::open_cgroup(settings.cgroup))};
}

}  // namespace

Recorder::Recorder(const RecorderSettings& settings)
    : signals_(!settings.command.empty()),
      loop_(with_folder(settings.recording)),
      snapshots_(
          recording(), settings, [this](const std::string& text) { loop_.note(text); },
          [this](const std::string& text) { loop_.warn(text); }),
      monitor_(open_target(settings)),
      duration_ns_(settings.duration_ns) {
  if (is_tracedat_path(settings.recording.output_path)) file_ = {settings.recording.output_path};
  recording().start(monitor_->target());
  monitor_->release();
  recording().commit();
}

std::unique_ptr<capture::TargetMonitor> Recorder::open_target(const RecorderSettings& settings) {
  if (settings.command.empty())
    return capture::monitor_target(find_target(settings),
                                   [this] { return recording().followed_processes(); });
  auto launch = std::make_unique<capture::Launch>(settings.command, recording().environment(), signals_);
  launch_ = launch.get();
  return launch;
}

void Recorder::record(const Controller& controller) {
  try {
    follow_target(controller);
    if (!monitor_->has_processes()) {
      if (monitor_->target().kind == capture::Target::cgroup) loop_.note("the cgroup has been removed");
      recording().catch_up();
    }
    snapshots_.take_due(monitor_->take_crash());
    recording().finish();
    snapshots_.finish();
    if (file_) {
      loop_.clear_progress();
      if (controller.release_folder) controller.release_folder();
      file_->size_bytes = deliver_tracedat(file_->path, recording().reserve_bytes(),
                                           [this](const std::string& text) { loop_.warn(text); });
    }
  } catch (const Error&) {
    loop_.clear_progress();
    recording().abandon();
    throw;
  }
  loop_.clear_progress();
}

void Recorder::follow_target(const Controller& controller) {
  if (duration_ns_ != 0) loop_.stop_by(monotonic_ns() + duration_ns_);
  uint64_t notice_ns = 0;
  const auto should_continue = [&] {
    const uint64_t now_ns = monotonic_ns();
    const bool has_grace = launch_ != nullptr && interruption_ == 0;
    if (take_interruption()) loop_.stop_by(has_grace ? now_ns + grace_ns : now_ns);
    monitor_->update();
    const bool has_command_ended = launch_ != nullptr && launch_->exit_status();
    if (!monitor_->has_processes() || (interruption_ != 0 && has_command_ended)) return false;
    if (controller.poll && !controller.poll()) return false;

    if (monitor_->has_only_descendants() && notice_ns == 0) notice_ns = now_ns + descendants_notice_ns;
    if (notice_ns != 0 && now_ns >= notice_ns) {
      notice_ns = never_ns;
      loop_.note(fmt::format("{} still running; Ctrl-C stops recording them",
                             launch_ != nullptr ? "the command has ended, but processes that it started are"
                                                : "all that -p names has ended, but its descendants are"));
    }
    return true;
  };
  const auto descriptors = [&] {
    std::vector<int> all = monitor_->descriptors();
    all.insert(all.end(), {signals_.descriptor(), controller.descriptor});
    return all;
  };
  loop_.run({descriptors, should_continue, [this] { snapshots_.take_due(monitor_->take_crash()); }});
}

bool Recorder::take_interruption() {
  const auto interruption = signals_.take_interruption();
  if (!interruption) return false;
  const int signal = interruption->signal;
  if (launch_ != nullptr && !interruption->is_from_terminal) launch_->send(signal);
  // A server reloads on these. If the command ends instead, so does the recording.
  const bool is_for_command = launch_ != nullptr && !launch_->exit_status() &&
                              (signal == SIGHUP || signal == SIGUSR1 || signal == SIGUSR2);
  if (is_for_command) return false;
  interruption_ = signal;
  ++interruption_count_;
  return true;
}

int Recorder::await_end() {
  recording().abandon();
  if (launch_ == nullptr) return 0;
  for (bool has_said_so = false;; has_said_so = true) {
    launch_->update();
    if (launch_->exit_status()) return *launch_->exit_status();
    if (interruption_count_ > 1) {
      loop_.note(fmt::format("the command is still running, as process {}", launch_->pid()));
      return 128 + interruption_;
    }
    if (!has_said_so)
      loop_.note(interruption_ != 0 ? "waiting for the command to end; interrupt again to leave it running"
                                    : "the command runs on, unrecorded");
    pollfd watched = {signals_.descriptor(), POLLIN, 0};
    ::poll(&watched, 1, -1);
    take_interruption();
  }
}

}  // namespace weft::cli
