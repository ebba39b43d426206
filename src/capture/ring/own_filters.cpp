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

namespace weft::capture {
namespace {

bool make_calls() {
  ::prctl(PR_SET_DUMPABLE, 0);
  // In a user namespace a program could add a filter, and leave no sign of it.
  if (::unshare(CLONE_NEWUSER) == 0) return false;
  const int file = ::memfd_create("weft-spill", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  struct statx status{};
  alignas(16) static char stack[16384];
  return ::fcntl(file, F_SETFL, O_APPEND) == 0 && ::syscall(SYS_writev, file, nullptr, 0) == 0 &&
         ::syscall(SYS_statx, file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
         ::clone([](void*) { return 0; }, stack + sizeof stack, wire::mapper_clone_flags, nullptr, nullptr,
                 nullptr, nullptr) > 0;
}

}  // namespace

wire::SafeFilters test_own_filters() {
  if (::prctl(PR_GET_SECCOMP) <= 0 || wire::can_add_seccomp_filter()) return wire::SafeFilters::none;
  const pid_t child = ::fork();
  if (child == 0) ::_exit(make_calls() ? 0 : 1);
  int outcome = 0;
  const bool has_passed =
      child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &outcome, 0)) == child && outcome == 0;
  return has_passed ? wire::SafeFilters::inherited : wire::SafeFilters::none;
}

}  // namespace weft::capture
