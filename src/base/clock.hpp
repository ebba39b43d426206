#pragma once

#include <cstdint>
#include <ctime>

namespace weft {

/// The time of what has not happened.
constexpr uint64_t never_ns = UINT64_MAX;

/// CLOCK_MONOTONIC, the clock of every recording.
inline uint64_t monotonic_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

}  // namespace weft
