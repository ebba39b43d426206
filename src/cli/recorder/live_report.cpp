#include "cli/recorder/live_report.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"

namespace weft::cli {

LiveReport::LiveReport(const std::string& path) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw errno_error(errno, "cannot start --live");
  channel_.reset(ends[0]);
  const Descriptor theirs(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) throw errno_error(errno, "cannot start --live");
  if (child > 0) {
    ::waitpid(child, nullptr, 0);
    return;
  }
  channel_.reset();
  // Ctrl-C ends the recording, and the report then ends with it.
  std::signal(SIGINT, SIG_IGN);
  char go = 0;
  if (::fork() == 0 && ::read(theirs.get(), &go, 1) == 1) {
    ::fcntl(theirs.get(), F_SETFD, 0);  // Its closing tells the recorder that the report has ended.
    ::execl("/proc/self/exe", "weft", "report", "--follow", "--", path.c_str(), nullptr);
  }
  ::_exit(0);
}

LiveReport::~LiveReport() {
  ::shutdown(channel_.get(), SHUT_WR);
  char nothing = 0;
  TEMP_FAILURE_RETRY(::read(channel_.get(), &nothing, 1));
}

void LiveReport::begin() const { ::send(channel_.get(), "", 1, MSG_NOSIGNAL); }

}  // namespace weft::cli
