#include <algorithm>

#include "capture/launch.hpp"
#include "cli/messages.hpp"
#include "cli/recorder/live_report.hpp"
#include "cli/recorder/recorder.hpp"
#include "cli/recorder/tracedat_output.hpp"
#include "wire/control.hpp"

namespace weft::cli {
namespace {

int record(const RecorderSettings& settings, std::optional<LiveReport>& live_report) {
  Recorder recorder(settings);
  if (live_report) live_report->begin();
  try {
    recorder.record({.release_folder = [&] { live_report.reset(); }});
  } catch (const Error& error) {
    print_error(error);
    recorder.await_end();
    return status_own_failure;
  }
  // The last events come before the summary.
  live_report.reset();
  print_summary(recorder.recording(),
                settings.recording.explains() || settings.recording.keep ? "explain" : "report",
                recorder.file());
  return recorder.await_end();
}

bool is_self_recording(const RecorderSettings& settings) {
  const char* const path = std::getenv(wire::output_variable);
  return path != nullptr && settings.recording.output_path == path && !settings.command.empty();
}

/// A program that asked to be recorded must run even if the recording fails.
void run_unrecorded(const Error& error, std::vector<std::string> command, const sigset_t& mask) {
  print_warning(std::string(error.what()) + "\n  the program runs unrecorded");
  const std::vector<char*> words = capture::pointers_to(command);
  ::unsetenv(wire::output_variable);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  ::execvp(words[0], words.data());
}

class Record final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options = parser_.options();
    options.push_back(flag("--live", "Print the events as they happen, too", is_live_));
    return options;
  }

  int run(const std::vector<std::string>& command) override {
    const RecorderSettings settings = parser_.result(command);
    for (const capture::ChannelOptions& channel : settings.recording.channels) {
      if (is_live_ && channel.overwrite)
        throw UsageError{"--live cannot show a channel that --overwrite keeps in memory"};
    }
    std::optional<LiveReport> live_report;
    if (is_live_) live_report.emplace(recording_folder(settings.recording.output_path));
    sigset_t mask;
    ::sigprocmask(SIG_BLOCK, nullptr, &mask);
    try {
      return record(settings, live_report);
    } catch (const capture::LaunchError& error) {
      print_error(error);
      return error.exit_status();
    } catch (const Error& error) {
      if (is_self_recording(settings)) run_unrecorded(error, command, mask);
      throw;
    }
  }

 private:
  RecorderOptionParser parser_;
  bool is_live_ = false;
};

const Registration record_registration({
    .name = "record",
    .position = 20,
    .summary = "Record a program's requests, tracepoints, kernel events, probes and stacks",
    .operands = "(-- COMMAND... | -p PID | --cgroup CGROUP | -a)",
    .examples = "  weft record --explain -p 4242 --duration 10s && weft explain\n"
                "  weft record --explain -- ./server && weft explain\n"
                "  weft record -- ./server\n"
                "  weft record -e sched -e syscalls -- ./server\n"
                "  weft record -u 'shop:*' --filter 'id > 100' -o shop.trace -- ./server\n"
                "  weft record -p 4242 --overwrite --snapshot-on 'svc:request>10ms'\n",
    .runs_program = true,
    .create = create<Record>,
});

}  // namespace
}  // namespace weft::cli
