#include "capture/guardian.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"

namespace weft::capture {
namespace {

[[noreturn]] void guard(const char* name, int socket, int descriptor, const std::function<void(int)>& undo) {
  ::setsid();
  ::prctl(PR_SET_NAME, name);
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  descriptor = ::fcntl(descriptor, F_DUPFD, 2);
  ::dup2(socket, 0);
  ::dup2(descriptor, 1);
  if (::syscall(SYS_close_range, 2, ~0U, 0) != 0) {
    for (int number = 2; number < 1024; ++number) ::close(number);
  }
  for (char byte = 0; ::read(0, &byte, 1) > 0;) {
  }
  undo(1);
  ::syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

}  // namespace

Guardian::Guardian(const char* name, int descriptor, const std::function<void(int)>& undo) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
    const Descriptor other_end(ends[0]);
    socket_.reset(ends[1]);
    // With no exit signal, it is not among the children that the recording waits for.
    pid_ = static_cast<pid_t>(::syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
    if (pid_ == 0) guard(name, other_end.get(), descriptor, undo);
  }
  if (const int code = errno; pid_ < 0)
    throw errno_error(code, fmt::format("cannot start {}, which cleans up after the recording", name));
}

Guardian::~Guardian() {
  // A launched program that has yet to exec has a copy of the descriptor, so closing ours would not be
  // enough.
  ::shutdown(socket_.get(), SHUT_WR);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, __WCLONE));
}

}  // namespace weft::capture
