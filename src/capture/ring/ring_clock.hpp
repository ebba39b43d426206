#pragma once

#include "capture/ring/counter_clock.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// The part of a recording that can be written: from its start to the latest reading of both clocks.
struct Horizon {
  CounterClock counter;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  int64_t own_offset_ns = 0;  ///< What the recorder's time namespace adds to CLOCK_MONOTONIC.

  Horizon();
  void advance();
};

/// Reads one ring's times, whichever clock it uses.
class RingClock {
 public:
  RingClock(const Horizon& horizon, const wire::Hello& hello)
      : horizon_(horizon),
        uses_counter_(hello.uses_counter != 0),
        offset_ns_(static_cast<uint64_t>(hello.clock_offset_ns) - horizon.own_offset_ns) {}

  /// Covers nothing if the reading is outside the horizon.
  ClockSegment segment_at(uint64_t reading) const;

  /// Whether a reading outside the horizon was taken since it was last advanced, rather than never.
  bool is_recent(uint64_t reading) const;

  /// For any reading at all: a time between the start of the recording and now.
  uint64_t nearest_ns(uint64_t reading) const;

 private:
  const Horizon& horizon_;
  bool uses_counter_;
  uint64_t offset_ns_;
};

}  // namespace weft::capture
