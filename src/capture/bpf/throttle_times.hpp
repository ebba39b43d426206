#pragma once

#include <algorithm>
#include <cstdint>

#include "capture/bpf/records.h"

namespace weft::capture {

struct ThrottledTime {
  uint64_t begin_ns, end_ns;
};

/// The part of a wait for a CPU that a quota caused, from a RECORD_THROTTLE_END. The cgroup's total is summed
/// over its CPUs, so it bounds the length, and the period's timer gives the end.
inline ThrottledTime throttled_time_of(const throttle_record& record) {
  // The timer can be late, and other CPUs learn of the refill later still.
  constexpr uint64_t refill_delay_ns = 1'000'000;
  const uint64_t since_ns = record.runnable_since_ns, now_ns = record.header.time_ns;
  if (record.throttled_ns == 0) return {since_ns, since_ns};
  uint64_t refill_ns = record.next_refill_ns - record.period_ns;
  // Time that other CPUs have given back is handed out within a period.
  if (refill_ns + refill_delay_ns < since_ns || refill_ns > now_ns) refill_ns = now_ns;
  const uint64_t end_ns = std::min(now_ns, refill_ns + refill_delay_ns);
  if (record.began_throttled == 0)
    return {std::max(since_ns, refill_ns - std::min<uint64_t>(refill_ns, record.throttled_ns)), end_ns};
  // If the total fits one CPU's wait, it tells even a very late timer.
  const uint64_t by_total_ns = since_ns + record.throttled_ns;
  return {since_ns, by_total_ns <= now_ns + refill_delay_ns ? std::min(by_total_ns, now_ns) : end_ns};
}

}  // namespace weft::capture
