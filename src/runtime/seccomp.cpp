#include "runtime/seccomp.hpp"

#include "runtime/module.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

bool vouches(unsigned recorder) {
  if (generation_of(recorder) % 2 == 0) return false;
  const wire::SafeFilters safe = recorder_slot(recorder).config.safe_filters;
  // The recorder has tried only the 64-bit calls.
  return safe == wire::SafeFilters::all ||
         (safe == wire::SafeFilters::inherited && sizeof(void*) == sizeof(uint64_t) &&
          !wire::can_add_seccomp_filter());
}

}  // namespace

bool has_unknown_filter() {
  if (::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) return false;
  for (unsigned recorder = 0; recorder < wire::max_recorders; ++recorder) {
    if (vouches(recorder)) return false;
  }
  return true;
}

}  // namespace weft::runtime
