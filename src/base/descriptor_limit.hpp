#pragma once

#include <sys/resource.h>

namespace weft {

inline rlimit descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

/// As far as the process may. Returns what it was.
inline rlimit raise_descriptor_limit() {
  const rlimit before = descriptor_limit(), widest = {before.rlim_max, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &widest);
  return before;
}

}  // namespace weft
