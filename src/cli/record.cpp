#include <fmt/core.h>
#include <poll.h>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "capture/launch.hpp"
#include "cli/messages.hpp"
#include "cli/progress.hpp"
#include "cli/recording_options.hpp"

namespace weft::cli {
namespace {

constexpr int status_own_failure = 125;
/// How long an interrupted program's shutdown is still recorded.
constexpr uint64_t grace_ns = 2'000'000'000;
constexpr uint64_t straggler_notice_ns = 1'000'000'000;

/// Records a command until all of its processes have ended, the time is up, or the user interrupts.
class CommandRecorder {
 public:
  CommandRecorder(const capture::RecordingOptions& options, const std::vector<std::string>& command)
      : recording_(options,
                   [this](const std::string& text) {
                     progress_.clear();
                     print_warning(text);
                   }),
        launch_(command, recording_.environment(), signals_) {}

  int run(uint64_t duration_ns) {
    recording_.start({capture::Target::launched, launch_.pid()});
    launch_.release();
    bool has_failed = false;
    try {
      recording_.commit();
      record(duration_ns);
      recording_.finish();
      progress_.clear();
      print_summary(recording_);
    } catch (const Error& error) {
      progress_.clear();
      print_error(error);
      has_failed = true;
    }
    recording_.abandon();
    const int status = await_command();
    return has_failed ? status_own_failure : status;
  }

 private:
  void record(uint64_t duration_ns) {
    uint64_t end_ns = duration_ns != 0 ? monotonic_ns() + duration_ns : UINT64_MAX;
    uint64_t notice_ns = 0;
    for (;;) {
      const uint64_t now_ns = monotonic_ns();
      const bool was_interrupted = interruption_ != 0;
      if (take_interruption()) end_ns = was_interrupted ? now_ns : std::min(end_ns, now_ns + grace_ns);
      launch_.reap();
      if (!launch_.has_processes() || now_ns >= end_ns || (interruption_ != 0 && launch_.exit_status()))
        return;
      if (launch_.exit_status() && notice_ns == 0) notice_ns = now_ns + straggler_notice_ns;
      if (notice_ns != 0 && now_ns >= notice_ns) {
        notice_ns = UINT64_MAX;
        progress_.clear();
        print_note(
            "the command has ended, but processes that it started are still running; Ctrl-C stops recording "
            "them");
      }
      progress_.update(recording_);
      recording_.drain_and_wait({signals_.descriptor()}, end_ns - now_ns);
    }
  }

  bool take_interruption() {
    const auto interruption = signals_.take_interruption();
    if (!interruption) return false;
    interruption_ = interruption->signal;
    if (!interruption->is_from_terminal) launch_.send(interruption_);
    return true;
  }

  int await_command() {
    for (bool has_said_so = false;; has_said_so = true) {
      launch_.reap();
      if (launch_.exit_status()) return *launch_.exit_status();
      if (interruption_ != 0) {
        print_note(fmt::format("the command is still running, as process {}", launch_.pid()));
        return 128 + interruption_;
      }
      if (!has_said_so) print_note("the command runs on, unrecorded");
      pollfd watched = {signals_.descriptor(), POLLIN, 0};
      ::poll(&watched, 1, -1);
      if (take_interruption()) ::poll(&watched, 1, grace_ns / 1'000'000);
    }
  }

  capture::RecorderSignals signals_;
  Progress progress_;
  capture::Recording recording_;
  capture::Launch launch_;
  int interruption_ = 0;
};

class Record final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options = recording_.options();
    options.push_back({"--duration", "TIME", "Stop recording after this long: 500ms, 10s, 2m",
                       [this](const std::string& text) {
                         duration_ns_ = parse_duration_ns(text);
                         if (duration_ns_ == 0) throw UsageError{"--duration must be more than 0"};
                       }});
    return options;
  }

  int run(const std::vector<std::string>& command) override {
    if (command.empty())
      throw UsageError{"there is no command to record; put one after --, as in: weft record -- ./server"};
    try {
      capture::RecordingOptions options = recording_.result();
      options.program = command[0];
      return CommandRecorder(options, command).run(duration_ns_);
    } catch (const capture::LaunchError& error) {
      print_error(error);
      return error.exit_status();
    }
  }

 private:
  RecordingOptionParser recording_;
  uint64_t duration_ns_ = 0;
};

const Registration registration({
    .name = "record",
    .position = 20,
    .summary = "Record a program's tracepoints and kernel events",
    .operands = "-- COMMAND...",
    .examples = "  weft record -- ./server\n"
                "  weft record -e sched -e syscalls -- ./server\n"
                "  weft record -u 'shop:*' --filter 'id > 100' -o shop.trace -- ./server\n",
    .runs_program = true,
    .create = create<Record>,
});

}  // namespace
}  // namespace weft::cli
