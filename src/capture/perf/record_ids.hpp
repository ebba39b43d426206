#pragma once

#include <linux/perf_event.h>

#include <span>

#include "base/bytes.hpp"
#include "capture/perf/sample.hpp"

namespace weft::capture {

/// The thread that a perf record is about.
struct RecordIds {
  uint32_t type = 0;
  uint32_t pid = 0, tid = 0;                ///< 0 if the record names no thread of our pid namespace.
  uint32_t parent_pid = 0, parent_tid = 0;  ///< For PERF_RECORD_FORK.

  bool is_new_process() const { return type == PERF_RECORD_FORK && pid != parent_pid; }
};

inline RecordIds ids_of(std::span<const std::byte> record) {
  const uint32_t type = load<perf_event_header>(record.data()).type;
  const auto word = [&](size_t offset) { return load<uint32_t>(record.data() + offset); };
  switch (type) {
    case PERF_RECORD_SAMPLE:
      return {type, word(offsetof(SampleHead, pid)), word(offsetof(SampleHead, tid))};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      return {type, word(8), word(16), word(12), word(20)};
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
      return {type, word(8), word(12)};
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      // These end with the ids and the time.
      return {type, word(record.size() - 16), word(record.size() - 12)};
    default:
      return {type};
  }
}

}  // namespace weft::capture
