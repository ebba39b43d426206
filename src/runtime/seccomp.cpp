#include "runtime/seccomp.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>

#include "runtime/module.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

/// UINT32_MAX if the kernel does not say, as before Linux 5.9. The file is read in pieces, since a signal
/// handler's stack may be small and the list of groups long.
uint32_t count_filters() {
  constexpr char label[] = "\nSeccomp_filters:\t";
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  if (!file) return UINT32_MAX;
  char piece[512] = {};
  size_t matched = 0;
  uint32_t count = 0;
  for (long size = 0; (size = ::syscall(SYS_read, file.get(), piece, sizeof piece)) > 0;) {
    for (const char* letter = piece; letter != piece + size; ++letter) {
      if (label[matched] != '\0') {
        matched = *letter == label[matched] ? matched + 1 : size_t{*letter == '\n'};
      } else if (*letter == '\n') {
        return count;
      } else {
        count = count * 10 + (*letter - '0');
      }
    }
  }
  return UINT32_MAX;
}

bool is_vouched_for(const wire::SafeFilters& safe) {
  if (safe.count == 0 || safe.count == wire::SafeFilters::all) return safe.count != 0;
  // The recorder has tried only the 64-bit calls.
  if (sizeof(void*) != sizeof(uint64_t)) return false;
  // An unprivileged program sets this flag to add a filter, which may forbid reading the count.
  if (::syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > safe.no_new_privs) return false;
  return count_filters() <= safe.count;
}

}  // namespace

bool has_unknown_filter() {
  if (::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) return false;
  return std::ranges::none_of(weft_detail_control.recorder_slots, [](const wire::RecorderSlot& slot) {
    return slot.generation.load(std::memory_order_acquire) % 2 != 0 &&
           is_vouched_for(slot.config.safe_filters);
  });
}

}  // namespace weft::runtime
