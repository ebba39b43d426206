#include "cli/messages.hpp"
#include "cli/recorder/live_report.hpp"
#include "cli/recorder/recorder.hpp"

namespace weft::cli {
namespace {

int record(const RecorderSettings& settings, const LiveReport* live_report) {
  Recorder recorder(settings);
  if (live_report != nullptr) live_report->begin();
  try {
    recorder.record({});
  } catch (const Error& error) {
    print_error(error);
    recorder.await_end();
    return status_own_failure;
  }
  print_summary(recorder.recording());
  return recorder.await_end();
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
    if (is_live_) live_report.emplace(settings.recording.output_path);
    try {
      return record(settings, live_report ? &*live_report : nullptr);
    } catch (const capture::LaunchError& error) {
      print_error(error);
      return error.exit_status();
    }
  }

 private:
  RecorderOptionParser parser_;
  bool is_live_ = false;
};

const Registration registration({
    .name = "record",
    .position = 20,
    .summary = "Record a program's tracepoints and kernel events",
    .operands = "(-- COMMAND... | -p PID | -a)",
    .examples = "  weft record -- ./server\n"
                "  weft record -e sched -e syscalls -- ./server\n"
                "  weft record -u 'shop:*' --filter 'id > 100' -o shop.trace -- ./server\n"
                "  weft record -p 4242 --overwrite --snapshot-on 'svc:request>10ms'\n",
    .runs_program = true,
    .create = create<Record>,
});

}  // namespace
}  // namespace weft::cli
