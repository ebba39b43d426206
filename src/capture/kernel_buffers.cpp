#include "capture/kernel_buffers.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::capture {

void check_kernel_buffers(uint64_t bytes, uint64_t cpu_count) {
  const uint64_t memory_bytes = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::getpagesize();
  if (bytes <= memory_bytes / 2 / cpu_count) return;
  throw Error(ENOMEM, fmt::format("cannot get a kernel buffer of {} for each CPU", format_size(bytes)),
              fmt::format("{} of them would take more than half of this machine's memory", cpu_count),
              "ask for less with --buffer");
}

}  // namespace weft::capture
