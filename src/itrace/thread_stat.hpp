#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weft::itrace {

/// From a thread's stat file in /proc.
struct ThreadStat {
  std::string name;
  uint32_t cpu = 0;  ///< Where it last ran.

  /// Nothing if the thread has gone.
  static std::optional<ThreadStat> of(pid_t tid);
};

}  // namespace weft::itrace
