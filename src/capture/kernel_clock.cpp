#include "capture/kernel_clock.hpp"

#include "base/clock.hpp"
#include "base/files.hpp"
#include "wire/clock.hpp"

namespace weft::capture {

uint64_t time_namespace_shift_ns() {
  static const auto shift_ns = static_cast<uint64_t>(
      wire::parse_monotonic_offset_ns(read_file(wire::time_namespace_file).value_or("").c_str()));
  return shift_ns;
}

uint64_t kernel_clock_ns() { return monotonic_ns() - time_namespace_shift_ns(); }

uint64_t thread_cpu_ns() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<uint64_t>(used.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(used.tv_nsec);
}

}  // namespace weft::capture
