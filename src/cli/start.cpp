#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "base/files.hpp"
#include "cli/messages.hpp"
#include "cli/recorder/session_recorder.hpp"

namespace weft::cli {
namespace {

/// Detaches from the terminal and the standard streams, so that nothing waits for this process.
void detach_into(const std::string& log_path) {
  ::unlink(log_path.c_str());
  const Descriptor log(
      ::open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!log || !nothing) throw errno_error(errno, "cannot open the session's log");
  ::setsid();
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
}

/// The background process. It writes a byte to `is_ready` once it records, and has said so on the terminal.
int serve(const std::string& name, const RecorderSettings& settings, Descriptor is_ready) {
  auto server = std::make_unique<capture::SessionServer>(name);
  const std::string log_path = server->log_path();
  Descriptor terminal(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  detach_into(log_path);
  const auto on_terminal = [&](const std::function<void()>& print) {
    const Descriptor log(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    ::dup2(terminal.get(), STDERR_FILENO);
    print();
    ::dup2(log.get(), STDERR_FILENO);
    terminal.reset();
  };

  std::optional<SessionRecorder> recorder;
  try {
    recorder.emplace(std::move(server), settings);
  } catch (const Error& error) {
    on_terminal([&] { print_error(error); });
    const auto* const launch_error = dynamic_cast<const capture::LaunchError*>(&error);
    return launch_error != nullptr ? launch_error->exit_status() : status_own_failure;
  }
  on_terminal([&] {
    for (const std::string& warning : recorder->warnings()) print_warning(warning);
    if (recorder->launch() != nullptr) {
      print_note(fmt::format("the command is process {}, and its output goes to {}",
                             recorder->launch()->pid(), log_path));
    }
    print_note(fmt::format(
        "session '{0}' is recording; next: weft status {0}, weft snapshot {0} or weft stop {0}", name));
  });
  static_cast<void>(write_all(is_ready.get(), "+"));
  is_ready.reset();
  recorder->run();
  return 0;
}

class Start final : public Command {
 public:
  std::vector<Option> options() override { return parser_.options(); }

  int run(const std::vector<std::string>& operands) override {
    const bool lacks_name = operands.size() == 1 && capture::find_program(operands[0]) &&
                            operands[0].find('/') != std::string::npos;
    if (operands.empty() || lacks_name || (operands.size() > 1 && operands[1] != "--")) {
      throw UsageError{
          "give the session one name, and any command after --, as in: weft start shop -- ./server"};
    }
    RecorderSettings settings =
        parser_.result({operands.begin() + std::min<size_t>(operands.size(), 2), operands.end()});
    settings.recording.output_path = absolute_path(settings.recording.output_path);

    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) throw errno_error(errno, "cannot start the session");
    Descriptor from_child(ends[0]);
    Descriptor to_parent(ends[1]);
    const pid_t child = ::fork();
    if (child < 0) throw errno_error(errno, "cannot start the session");
    if (child == 0) {
      from_child.reset();
      return serve(operands[0], settings, std::move(to_parent));
    }
    to_parent.reset();
    char sign = 0;
    if (TEMP_FAILURE_RETRY(::read(from_child.get(), &sign, 1)) == 1) return 0;
    int status = 0;
    return ::waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                      : status_own_failure;
  }

 private:
  RecorderOptionParser parser_;
};

const Registration start_registration({
    .name = "start",
    .position = 22,
    .summary = "Record in the background, as a named session",
    .operands = "NAME (-- COMMAND... | -p PID | --cgroup CGROUP | -a)",
    .examples = "  weft start shop -p 4242 --overwrite --snapshot-on 'svc:request>10ms'\n"
                "  weft start web --explain --cgroup system.slice/web.service --keep-slower-than 50ms\n"
                "  weft start shop -e sched -- ./server\n",
    .runs_program = true,
    .has_own_operands = true,
    .create = create<Start>,
});

}  // namespace
}  // namespace weft::cli
