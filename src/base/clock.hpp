#pragma once

#include <cstdint>
#include <ctime>

namespace weft {

/// The time of what has not happened.
constexpr uint64_t never_ns = UINT64_MAX;

/// The time from one to the other, or 0 if they are the other way round. It cannot overflow.
inline uint64_t distance_ns(int64_t earlier_ns, int64_t later_ns) {
  return later_ns > earlier_ns ? static_cast<uint64_t>(later_ns) - earlier_ns : 0;
}

/// CLOCK_MONOTONIC, the clock of every recording.
inline uint64_t monotonic_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

}  // namespace weft
