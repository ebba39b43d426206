#pragma once

#include "capture/sessions/session.hpp"
#include "cli/recorder/recorder.hpp"

namespace weft::cli {

/// A recording that answers `weft status`, `pause`, `resume`, `snapshot` and `stop`.
///
/// A request is the command's name, and for `snapshot` a space and a path if there is one. The answer to
/// `status` and `stop`, and the final status, are a line of JSON and then the same as text.
class SessionRecorder {
 public:
  SessionRecorder(std::unique_ptr<capture::SessionServer> server, const RecorderSettings& settings)
      : server_(std::move(server)), explains_(settings.recording.explains()), recorder_(settings) {}

  const capture::Launch* launch() const { return recorder_.launch(); }
  const std::vector<std::string>& warnings() const { return recorder_.warnings(); }
  void run();

 private:
  bool serve_request();
  capture::Reply handle(const std::string& request);
  std::string describe(std::string_view state);

  std::unique_ptr<capture::SessionServer> server_;
  bool explains_;
  Recorder recorder_;
  std::optional<capture::SessionServer::Request> stop_request_;
};

}  // namespace weft::cli
