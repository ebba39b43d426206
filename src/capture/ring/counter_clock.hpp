#pragma once

// Turns readings of the CPU's counter into CLOCK_MONOTONIC. The two are read together each time that the
// rings are drained, and times in between are interpolated, so they follow NTP's slewing and never run ahead.

#include <cstdint>
#include <vector>

namespace weft::capture {

/// Whether the kernel keeps time with the counter, and the environment does not forbid its use.
bool counter_is_usable();

/// A stretch of readings over which time is linear.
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
  struct Anchor {
    uint64_t ticks;
    uint64_t ns;
  };

  static Anchor read_anchor();
  void add(Anchor anchor);

  const Anchor& first() const { return anchors_.front(); }
  const Anchor& latest() const { return anchors_.back(); }

  /// Covers nothing if `ticks` is outside the anchors.
  ClockSegment segment_at(uint64_t ticks) const;

 private:
  std::vector<Anchor> anchors_;
};

}  // namespace weft::capture
