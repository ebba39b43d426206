#include "capture/launch.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "base/packet_socket.hpp"

namespace weft::capture {
namespace {

bool is_program(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

std::vector<std::string> environment_with(std::vector<std::string> additions) {
  const size_t added = additions.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    const auto replaces = [&](const std::string& addition) {
      return addition.starts_with(name) && addition[name.size()] == '=';
    };
    if (std::none_of(additions.begin(), additions.begin() + added, replaces)) additions.emplace_back(*entry);
  }
  std::rotate(additions.begin(), additions.begin() + added, additions.end());
  return additions;
}

LaunchError explain_failure(int code, const std::string& name) {
  std::string problem = fmt::format("cannot run '{}'", name);
  if (code == ENOENT && find_program(name)) {
    return {code, problem, "its interpreter or dynamic loader is missing",
            "check its #! line, or run 'file' on it"};
  }
  if (code == ENOENT && name.find_first_of(" |;&<>=") != std::string::npos) {
    return {code, problem, "there is no such program, and weft does not start a shell",
            "give each word as an argument of its own, or put the whole command after: sh -c"};
  }
  if (code == ENOENT && name.find('/') == std::string::npos) {
    return {code, problem, "there is no such command in PATH",
            is_program(name) ? fmt::format("write ./{} for the one in this folder", name)
                             : "check its spelling, or give its path"};
  }
  if (code == ENOENT) return {code, problem, "there is no such file", "check its path"};
  return {code, problem, std::strerror(code),
          code == EACCES ? "check that it is a file, and executable (chmod +x)" : ""};
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? std::optional(name) : std::nullopt;
  const char* const variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/bin:/usr/bin";
  for (size_t begin = 0, end = 0; begin <= folders.size(); begin = end + 1) {
    end = std::min(folders.find(':', begin), folders.size());
    std::string path = fmt::format("{}/{}", end == begin ? "." : folders.substr(begin, end - begin), name);
    if (is_program(path)) return path;
  }
  return std::nullopt;
}

Launch::Launch(std::vector<std::string> command, const std::vector<std::string>& additions,
               const RecorderSignals& signals)
    : name_(command.at(0)) {
  std::vector<std::string> environment = environment_with(additions);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw errno_error(errno, "cannot start the command", "raise 'ulimit -n'");
  }
  channel_.reset(ends[0]);
  const Descriptor childs_end(ends[1]);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_ = ::fork();
  if (pid_ < 0)
    throw errno_error(errno, "cannot start the command", "raise 'ulimit -u', or free some memory");
  if (pid_ > 0) return;

  channel_.reset();
  signals.restore_in_child();
  char go = 0;
  if (TEMP_FAILURE_RETRY(::read(childs_end.get(), &go, 1)) == 1) {
    ::execvpe(arguments[0], arguments.data(), variables.data());
    const int code = errno;
    ::send(childs_end.get(), &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

Launch::~Launch() {
  if (!channel_) return;
  // Closing the channel would not end the child, as another child may hold a copy of our end.
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Launch::release() {
  int code = 0;
  if (::send(channel_.get(), "", 1, MSG_NOSIGNAL) == 1 &&
      receive_packet(channel_.get(), &code, sizeof code, 0) == sizeof code) {
    throw explain_failure(code, name_);
  }
  channel_.reset();
}

void Launch::update() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
    if (crash_.signal == 0) crash_ = {ended, crash_signal_of(status)};
    if (ended == pid_) exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  has_processes_ = ended == 0;
}

void Launch::send(int signal) const {
  if (!exit_status_) ::kill(pid_, signal);
}

}  // namespace weft::capture
