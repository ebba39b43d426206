#include "capture/ring/ring_clock.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "capture/kernel_clock.hpp"
#include "wire/clock.hpp"

namespace weft::capture {

DrainWindow::DrainWindow()
    : start_ns(monotonic_ns()), own_offset_ns(static_cast<int64_t>(time_namespace_shift_ns())) {
  advance();
}

void DrainWindow::advance() {
  const CounterClock::SyncPoint point = CounterClock::read_sync_point();
  counter.add(point);
  end_ns = point.ns;
}

ClockSegment RingClock::segment_at(uint64_t reading) const {
  if (uses_counter_) return window_.counter.segment_at(reading);
  return {window_.start_ns + offset_ns_, window_.end_ns - window_.start_ns, window_.start_ns,
          uint64_t{1} << 32};
}

bool RingClock::is_recent(uint64_t reading) const {
  constexpr uint64_t skew_allowed = 10'000'000;
  const uint64_t end = uses_counter_ ? window_.counter.latest().ticks : window_.end_ns + offset_ns_;
  const uint64_t now = uses_counter_ ? wire::read_counter() : monotonic_ns() + offset_ns_;
  return reading >= end && reading <= now + skew_allowed;
}

uint64_t RingClock::nearest_ns(uint64_t reading) const {
  if (const ClockSegment segment = segment_at(reading); segment.covers(reading))
    return segment.to_ns(reading);
  const uint64_t start = uses_counter_ ? window_.counter.first().ticks : window_.start_ns + offset_ns_;
  if (reading < start) return window_.start_ns;
  // The reading is later than the window's end, which can be long ago if the recorder has had to wait for a
  // CPU.
  if (!uses_counter_) return std::min(reading - offset_ns_, monotonic_ns());
  CounterClock since;
  since.add(window_.counter.latest());
  since.add(CounterClock::read_sync_point());
  const ClockSegment segment = since.segment_at(reading);
  return segment.covers(reading) ? segment.to_ns(reading) : since.latest().ns;
}

}  // namespace weft::capture
