#include "capture/ring/own_filters.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/proc.hpp"

namespace weft::capture {
namespace {

/// A call that is only refused does no harm, as the runtime then maps the ring itself or counts a loss.
[[noreturn]] void make_calls() {
  ::prctl(PR_SET_DUMPABLE, 0);
  const int file = ::memfd_create("weft-spill", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  ::fcntl(file, F_SETFL, O_APPEND);
  ::syscall(SYS_writev, file, nullptr, 0);
  struct statx status{};
  ::syscall(SYS_statx, file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status);
  alignas(16) static char stack[16384];
  ::clone([](void*) { return 0; }, stack + sizeof stack, wire::mapper_clone_flags, nullptr, nullptr, nullptr,
          nullptr);
  ::_exit(0);
}

}  // namespace

wire::SafeFilters test_own_filters() {
  const TaskStatus status = TaskStatus::own();
  if (status.number("Seccomp_filters") == 0) return {};
  const pid_t child = ::fork();
  if (child == 0) make_calls();
  int outcome = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(::waitpid(child, &outcome, 0)) != child || outcome != 0) return {};
  return {.count = static_cast<uint16_t>(status.number("Seccomp_filters")),
          .no_new_privs = static_cast<uint16_t>(status.number("NoNewPrivs"))};
}

}  // namespace weft::capture
