#include "cli/recorder/session_recorder.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "cli/messages.hpp"
#include "present/text/json.hpp"

namespace weft::cli {

void SessionRecorder::run() {
  capture::Reply outcome = {true, {}};
  try {
    recorder_.record({server_->descriptor(), [this] { return serve_request(); }});
    outcome.text =
        describe("ended") +
        summarize(recorder_.recording(),
                  explains_ || recorder_.recording().span_totals() ? "explain" : "report", recorder_.file()) +
        '\n';
  } catch (const Error& error) {
    print_error(error);
    outcome = {false, describe("failed") + error.what() + '\n'};
  }
  if (launch() != nullptr && !launch()->exit_status()) {
    outcome.text += fmt::format("the command runs on, as process {}\n", launch()->pid());
  } else if (launch() != nullptr) {
    outcome.text += fmt::format("the command ended with status {}\n", *launch()->exit_status());
  }
  // Clean up before replying, so that nothing of the session is left when `weft stop` returns.
  recorder_.recording().abandon();
  if (!stop_request_) server_->save_final_status(outcome.text);
  server_.reset();
  if (stop_request_) stop_request_->answer(outcome);
}

bool SessionRecorder::serve_request() {
  std::optional<capture::SessionServer::Request> request = server_->take_request();
  if (!request) return true;
  if (request->text == "stop") {
    stop_request_ = std::move(request);
    return false;
  }
  request->answer(handle(request->text));
  return true;
}

capture::Reply SessionRecorder::handle(const std::string& request) {
  capture::Recording& recording = recorder_.recording();
  if (request.starts_with("snapshot")) {
    try {
      const size_t space = request.find(' ');
      return {true, recorder_.snapshots().take(space != std::string::npos ? request.substr(space + 1) : "")};
    } catch (const Error& error) {
      return {false, error.what()};
    }
  }
  if (request == "pause" || request == "resume") {
    recording.set_paused(request == "pause");
  } else if (request == "status") {
    recording.catch_up();
  } else {
    return {false, "the session was started by a weft that does not know that command"};
  }
  return {true, describe(recording.is_paused() ? "paused" : "recording")};
}

std::string SessionRecorder::describe(std::string_view state) {
  const capture::Recording& recording = recorder_.recording();
  const uint64_t snapshots = recorder_.snapshots().count();
  std::string text = fmt::format("{}: {}, recorder {}, trace {}, {}\n", server_->name(), state, ::getpid(),
                                 recorder_.path(), format_count_of(snapshots, "snapshot"));
  const std::optional<capture::SpanTotals> spans = recording.span_totals();
  if (spans) text += fmt::format("  {}\n", describe_spans(*spans));
  present::Output output;
  present::JsonWriter json(output);
  const auto write_totals = [&](const capture::Totals& totals) {
    json.member("events", totals.events);
    json.member("bytes", totals.size_bytes);
    json.member("lost", totals.lost);
    json.member("overwritten", totals.overwritten);
    if (spans) json.member("omitted", totals.omitted);
  };
  json.begin_object();
  json.member("name", server_->name());
  json.member("state", state);
  json.member("pid", ::getpid());
  json.member("output", recorder_.path());
  write_totals(recording.totals());
  json.member("snapshots", snapshots);
  if (spans) {
    json.member("spans", spans->count);
    json.member("slow_spans", spans->slow);
    json.member("kept_spans", spans->kept);
  }
  json.key("channels").objects(recording.plan().channels, [&](const capture::ChannelSettings& channel) {
    const capture::Totals totals = recording.totals_of(channel);
    const std::string name = channel.name.empty() ? "default" : channel.name;
    const char* const mode = channel.overwrite ? "overwrite" : "stream";
    text += fmt::format("  channel {} ({}): {}\n", name, mode, describe_totals(totals));
    json.member("name", name);
    json.member("mode", mode);
    write_totals(totals);
  });
  json.key("warnings").array(recorder_.warnings());
  json.end_object();
  for (const std::string& warning : recorder_.warnings()) text += fmt::format("  warning: {}\n", warning);
  return fmt::format("{}\n{}", output.view(), text);
}

}  // namespace weft::cli
