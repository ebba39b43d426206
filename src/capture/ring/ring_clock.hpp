#pragma once

#include "capture/ring/counter_clock.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// The span of time whose events can be written: from the start of the recording to the latest sync point.
struct DrainWindow {
  CounterClock counter;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  int64_t own_offset_ns = 0;  ///< What the recorder's time namespace adds to CLOCK_MONOTONIC.

  DrainWindow();
  void advance();
};

/// Reads one ring's times, whichever clock it uses.
class RingClock {
 public:
  RingClock(const DrainWindow& window, const wire::Hello& hello)
      : window_(window),
        uses_counter_(hello.uses_counter != 0),
        offset_ns_(static_cast<uint64_t>(hello.clock_offset_ns) - window.own_offset_ns) {}

  /// The segment is empty if the reading is outside the drain window.
  ClockSegment segment_at(uint64_t reading) const;

  /// For a reading outside the drain window: true if it was taken since the window last advanced, and false
  /// if it is corrupt.
  bool is_recent(uint64_t reading) const;

  /// Converts any reading, and clamps the result to between the start of the recording and now.
  uint64_t nearest_ns(uint64_t reading) const;

 private:
  const DrainWindow& window_;
  bool uses_counter_;
  uint64_t offset_ns_;
};

}  // namespace weft::capture
