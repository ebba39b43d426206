#pragma once

#include <cstdlib>
#include <string>

namespace weft::symbols {

/// Where `perf record` keeps a copy of each program that it has sampled, by build id.
inline std::string perf_cache_folder() {
  if (const char* const chosen = ::secure_getenv("PERF_BUILDID_DIR")) return chosen;
  const char* const home = ::secure_getenv("HOME");
  return std::string(home != nullptr ? home : "") + "/.debug";
}

}  // namespace weft::symbols
