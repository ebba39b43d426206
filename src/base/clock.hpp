#pragma once

#include <cstdint>
#include <ctime>

namespace weft {

/// CLOCK_MONOTONIC, the clock of every recording.
inline uint64_t monotonic_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

}  // namespace weft
