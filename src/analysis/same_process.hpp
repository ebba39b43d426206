#pragma once

#include <cstdint>

namespace weft::analysis {

/// Whether two things with one thread id can be of one thread, going by their processes' ids, which are 0 if
/// not known. Outside Linux, and in a sandbox, a thread's id is unique only in its process.
inline bool may_be_same_process(int64_t pid, int64_t other_pid) {
  return pid == other_pid || pid == 0 || other_pid == 0;
}

/// A key for such a thread, which is no thread's id.
inline int64_t thread_in_process(int64_t pid, int64_t tid) {
  return static_cast<int64_t>(static_cast<uint64_t>(pid) << 32) ^ tid;
}

}  // namespace weft::analysis
