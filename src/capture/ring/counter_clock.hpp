#pragma once

// Converts readings of the CPU's counter to CLOCK_MONOTONIC. Both clocks are read together each time that the
// rings are drained, which gives a sync point. Times in between are interpolated, so they follow NTP's
// slewing and never run ahead.

#include <cstdint>
#include <vector>

namespace weft::capture {

/// Whether the kernel keeps time with the counter, and the environment does not forbid its use.
bool counter_is_usable();

/// A range of readings over which time is linear.
struct ClockSegment {
  uint64_t first_reading = 0;
  uint64_t reading_count = 0;
  uint64_t first_ns = 0;
  uint64_t scale = 0;  ///< Nanoseconds a tick, times 2^32.

  bool covers(uint64_t reading) const { return reading - first_reading < reading_count; }
  uint64_t to_ns(uint64_t reading) const {
    __extension__ using Wide = unsigned __int128;
    return first_ns + static_cast<uint64_t>(Wide{reading - first_reading} * scale >> 32);
  }
};

class CounterClock {
 public:
  struct SyncPoint {
    uint64_t ticks;
    uint64_t ns;
  };

  static SyncPoint read_sync_point();
  void add(SyncPoint point);

  const SyncPoint& first() const { return sync_points_.front(); }
  const SyncPoint& latest() const { return sync_points_.back(); }

  /// The segment is empty if `ticks` is outside the sync points.
  ClockSegment segment_at(uint64_t ticks) const;

 private:
  std::vector<SyncPoint> sync_points_;
};

}  // namespace weft::capture
