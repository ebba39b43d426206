#include "runtime/seccomp.hpp"

#include <algorithm>

#include "runtime/module.hpp"
#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

bool vouches(const wire::RecorderSlot& slot) {
  if (slot.generation.load(std::memory_order_acquire) % 2 == 0) return false;
  // The recorder has tried only the 64-bit calls.
  return slot.config.safe_filters == wire::SafeFilters::all ||
         (slot.config.safe_filters == wire::SafeFilters::inherited && sizeof(void*) == sizeof(uint64_t) &&
          !wire::can_add_seccomp_filter());
}

}  // namespace

bool has_unknown_filter() {
  return ::syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0 &&
         std::ranges::none_of(weft_detail_control.recorder_slots, vouches);
}

}  // namespace weft::runtime
