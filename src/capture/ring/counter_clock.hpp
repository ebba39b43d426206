#pragma once

// Converts readings of the CPU's counter to CLOCK_MONOTONIC. Both clocks are read together each time that the
// rings are drained, which gives a sync point. Times in between are interpolated, so they follow NTP's
// slewing and never run ahead.

#include <algorithm>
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

/// The next seconds of a segment from `reading` on, for which the same times need no wide product.
class ShortSegment {
 public:
  ShortSegment(const ClockSegment& whole, uint64_t reading)
      : first_reading_(reading),
        reading_count_(whole.covers(reading) ? std::min(whole.reading_count - (reading - whole.first_reading),
                                                        INT64_MAX / (whole.scale + 1))
                                             : 0),
        first_ns_(whole.to_ns(reading)),
        scale_(whole.scale),
        first_fraction_((reading - whole.first_reading) * whole.scale & UINT32_MAX) {}

  bool covers(uint64_t reading) const { return reading - first_reading_ < reading_count_; }
  uint64_t to_ns(uint64_t reading) const {
    return first_ns_ + (((reading - first_reading_) * scale_ + first_fraction_) >> 32);
  }

 private:
  uint64_t first_reading_, reading_count_, first_ns_, scale_, first_fraction_;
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
