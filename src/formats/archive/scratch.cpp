#include "formats/archive/scratch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/unpacking.hpp"

namespace weft::archive {

Scratch::Scratch() : path_(absolute_path(temporary_folder()) + "/weft-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot make a folder in '{}'", temporary_folder()),
                      "name a folder with room in TMPDIR");
  }
  start_guardian();
}

void Scratch::start_guardian() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  lifeline_.reset(ends[0]);
  const Descriptor other_end(ends[1]);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, other_end.get(), STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_addopen(&files, output, "/dev/null", O_WRONLY, 0);
  // In a session of its own, it does not get the terminal's signals.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const char* const words[] = {"sh", "-c", R"(read -r line || command -p rm -rf -- "$0")", path_.c_str(),
                               nullptr};
  char* const no_environment[] = {nullptr};
  if (::posix_spawn(&guardian_, "/bin/sh", &files, &attributes, const_cast<char* const*>(words),
                    no_environment) != 0)
    guardian_ = 0;
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
}

Scratch::~Scratch() {
  // After a fork, the parent still needs it.
  if (::getpid() != owner_) return;
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  if (guardian_ == 0) return;
  ::send(lifeline_.get(), "\n", 1, MSG_NOSIGNAL);
  while (::waitpid(guardian_, nullptr, 0) < 0 && errno == EINTR) continue;
}

}  // namespace weft::archive
