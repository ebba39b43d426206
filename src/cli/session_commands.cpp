// status, pause, resume, snapshot and stop: each sends one request to a session.

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "capture/sessions/session.hpp"
#include "cli/command.hpp"
#include "cli/messages.hpp"
#include "present/text/json.hpp"

namespace weft::cli {
namespace {

using capture::Session;

/// A line of JSON, and the same as text.
struct Description {
  std::string json;
  std::string text;

  explicit Description(const std::string& both)
      : json(both.substr(0, both.find('\n'))), text(both.substr(std::min(json.size() + 1, both.size()))) {
    if (text.ends_with('\n')) text.pop_back();
  }
};

/// For a session that did not answer. A dead one is cleared.
Description describe_absent(const Session& session) {
  // One that is ending has closed its socket, and is about to release its lock.
  for (int attempt = 0; attempt < 1000 && session.state() == Session::State::alive; ++attempt) ::usleep(1000);
  if (session.state() == Session::State::ended) return Description(session.final_status());
  if (session.state() == Session::State::dead) session.clear();
  const std::string status = present::json_text([&](present::JsonWriter& json) {
    json.object([&] {
      json.member("name", session.name());
      json.member("state", "dead");
    });
  });
  return Description(fmt::format(
      "{}\n{}: dead, and now cleared; its recorder was killed, and its trace holds what it had written",
      status, session.name()));
}

Session session_named(const std::vector<std::string>& operands) {
  if (operands.size() > 1) throw UsageError{"name one session"};
  return Session::find(operands.empty() ? "" : operands[0]);
}

std::string send_request(const Session& session, const std::string& request) {
  std::optional<capture::Reply> reply = session.ask(request);
  if (!reply)
    throw Error(ESRCH, fmt::format("session '{}' is not running", session.name()),
                describe_absent(session).text);
  if (!reply->is_success) throw Error(EIO, reply->text);
  return std::move(reply->text);
}

void print_lines(std::string_view text) {
  std::string lines;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('\n', begin), text.size());
    lines += present::escaped(present::put_plain, text.substr(begin, end - begin)) + '\n';
  }
  if (!write_all(STDOUT_FILENO, lines) && errno != EPIPE) throw errno_error(errno, "cannot write the answer");
}

std::string list_as_json(const std::vector<std::string>& statuses) {
  return present::json_text([&](present::JsonWriter& json) {
    json.object([&] {
      json.key("sessions").array(statuses, [&](const std::string& status) { json.raw().put(status); });
    });
  });
}

class Status final : public Command {
  std::vector<Option> options() override { return {flag("--json", "Print JSON", as_json_)}; }

  int run(const std::vector<std::string>& operands) override {
    const std::vector<Session> sessions =
        operands.empty() ? Session::list() : std::vector{session_named(operands)};
    std::vector<std::string> statuses;
    for (const Session& session : sessions) {
      const std::optional<capture::Reply> reply = session.ask("status");
      const Description description = reply ? Description(reply->text) : describe_absent(session);
      statuses.push_back(description.json);
      if (!as_json_) print_lines(description.text);
    }
    if (as_json_) fmt::print("{}\n", operands.empty() ? list_as_json(statuses) : statuses[0]);
    if (!as_json_ && sessions.empty()) print_note("there are no sessions; 'weft start NAME' starts one");
    return 0;
  }

  bool as_json_ = false;
};

template <bool pauses>
class Pause final : public Command {
  std::vector<Option> options() override { return {}; }

  int run(const std::vector<std::string>& operands) override {
    print_note(Description(send_request(session_named(operands), pauses ? "pause" : "resume")).text);
    return 0;
  }
};

class Snapshot final : public Command {
  std::vector<Option> options() override {
    return {{"-o,--output", "PATH", "Where it goes (TRACE.snapshot-N)",
             [this](const std::string& path) { request_ = "snapshot " + absolute_path(path); }}};
  }

  int run(const std::vector<std::string>& operands) override {
    print_lines(send_request(session_named(operands), request_));
    return 0;
  }

  std::string request_ = "snapshot";
};

class Stop final : public Command {
  std::vector<Option> options() override { return {}; }

  int run(const std::vector<std::string>& operands) override {
    const Session session = session_named(operands);
    const std::optional<capture::Reply> reply = session.ask("stop");
    const Description description = reply ? Description(reply->text) : describe_absent(session);
    if (!reply && session.state() != Session::State::alive) session.clear();
    print_note(description.text);
    return description.json.find(R"("state":"ended")") != std::string::npos ? 0 : 1;
  }
};

template <class Concrete>
Registration describe(const char* name, int position, const char* summary, const char* examples) {
  return Registration({.name = name,
                       .position = position,
                       .summary = summary,
                       .operands = "[NAME]",
                       .examples = examples,
                       .runs_program = false,
                       .create = create<Concrete>});
}

const Registration session_registrations[] = {
    describe<Status>("status", 23, "Show sessions, with each channel's events, bytes and losses",
                     "  weft status\n  weft status shop --json\n"),
    describe<Pause<true>>("pause", 24, "Have a session ignore events for now", "  weft pause shop\n"),
    describe<Pause<false>>("resume", 25, "End a session's pause", "  weft resume shop\n"),
    describe<Snapshot>("snapshot", 26, "Save what a session holds as a trace, and print its path",
                       "  weft snapshot shop\n  weft snapshot shop -o incident.trace\n"),
    describe<Stop>("stop", 27, "End a session and complete its trace; the program runs on",
                   "  weft stop shop\n"),
};

}  // namespace
}  // namespace weft::cli
