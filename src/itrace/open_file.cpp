#include "itrace/open_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include <algorithm>

#include "base/proc.hpp"

namespace weft::itrace {

OpenFile::OpenFile(pid_t tid, int number) : tid_(tid), number_(number) {
  ::stat(fmt::format("{}/fd/{}", proc_folder_of(tid), number).c_str(), &status_);
}

const Descriptor& OpenFile::duplicate() const {
  if (!duplicate_) {
    const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, TaskStatus(tid_).pid(), 0)));
    duplicate_.reset(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), number_, 0)));
  }
  return duplicate_;
}

int OpenFile::socket_option(int name) const {
  int value = 0;
  socklen_t size = sizeof value;
  if (is_socket()) ::getsockopt(duplicate().get(), SOL_SOCKET, name, &value, &size);
  return value;
}

bool OpenFile::is_stream() const {
  // A socket whose type cannot be read counts as a stream. That is safe, as other sockets never write
  // partially.
  if (is_socket()) return socket_option(SO_TYPE) <= SOCK_STREAM;
  return S_ISFIFO(status_.st_mode) || (S_ISCHR(status_.st_mode) && ::isatty(duplicate().get()) != 0);
}

bool OpenFile::is_infinite_device() const {
  constexpr unsigned zero = 5, full = 7, urandom = 9;
  const unsigned device = minor(status_.st_rdev);
  return S_ISCHR(status_.st_mode) && major(status_.st_rdev) == MEM_MAJOR &&
         (device == zero || (device >= full && device <= urandom));
}

bool OpenFile::is_blocking() const {
  const TaskStatus information(fmt::format("{}/fdinfo/{}", proc_folder_of(tid_), number_));
  return information.exists() && (information.number("flags", 8) & O_NONBLOCK) == 0;
}

int OpenFile::poll_errors() const {
  pollfd state = {duplicate().get(), 0, 0};
  return ::poll(&state, 1, 0) > 0 ? state.revents : 0;
}

bool OpenFile::has_error_or_hangup() const { return poll_errors() != 0; }

bool OpenFile::has_error() const { return (poll_errors() & POLLERR) != 0; }

uint64_t OpenFile::low_water_bytes() const {
  if (!S_ISCHR(status_.st_mode)) return socket_option(SO_RCVLOWAT);
  // The kernel reads a terminal in pieces of this size, and waits only for the first.
  constexpr uint64_t piece_bytes = 64;
  termios terminal{};
  const bool is_counted = ::tcgetattr(duplicate().get(), &terminal) == 0 &&
                          (terminal.c_lflag & ICANON) == 0 && terminal.c_cc[VTIME] == 0;
  // A pseudo-terminal's master reports the settings of its slave, but does not follow them.
  const bool is_master = status_.st_rdev == makedev(TTYAUX_MAJOR, 2);
  return is_counted && !is_master ? std::min<uint64_t>(terminal.c_cc[VMIN], piece_bytes) : 0;
}

bool OpenFile::is_unix_socket() const { return socket_option(SO_DOMAIN) == AF_UNIX; }

uint64_t OpenFile::socket_timeout_ns(bool is_receiving) const {
  timeval timeout{};
  socklen_t size = sizeof timeout;
  if (is_socket())
    ::getsockopt(duplicate().get(), SOL_SOCKET, is_receiving ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size);
  return static_cast<uint64_t>(timeout.tv_sec) * 1'000'000'000 + timeout.tv_usec * 1000;
}

uint64_t OpenFile::receive_timeout_ns() const {
  if (!S_ISCHR(status_.st_mode)) return socket_timeout_ns(true);
  termios terminal{};
  const bool is_timed = ::tcgetattr(duplicate().get(), &terminal) == 0 && (terminal.c_lflag & ICANON) == 0 &&
                        terminal.c_cc[VMIN] == 0;
  return is_timed ? terminal.c_cc[VTIME] * uint64_t{100'000'000} : 0;
}

}  // namespace weft::itrace
