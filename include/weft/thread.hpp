#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/export.h>

namespace weft {

enum class ThreadState : uint8_t { running, runnable, blocked, unknown };
constexpr size_t thread_state_count = 4;

/// The enumerator's name, which lasts as long as the program.
WEFT_API std::string_view name_of(ThreadState state);

struct ThreadInfo {
  int64_t tid = 0;  ///< Negative for a thread outside the recorder's pid namespace.
  int64_t pid = 0;  ///< 0 if not known.
  std::string comm;
  /// Whether it has events of its own. Otherwise the trace holds only its dealings with threads that do.
  bool is_recorded = false;
  /// Tells apart threads that have had the same id. INT64_MIN if the trace does not have its birth.
  int64_t birth_ns = INT64_MIN;
};

}  // namespace weft
