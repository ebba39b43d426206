#include "capture/ring/ring_clock.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "capture/kernel_clock.hpp"
#include "wire/clock.hpp"

namespace weft::capture {

Horizon::Horizon()
    : start_ns(monotonic_ns()), own_offset_ns(static_cast<int64_t>(time_namespace_shift_ns())) {
  advance();
}

void Horizon::advance() {
  const CounterClock::Anchor anchor = CounterClock::read_anchor();
  counter.add(anchor);
  end_ns = anchor.ns;
}

ClockSegment RingClock::segment_at(uint64_t reading) const {
  if (uses_counter_) return horizon_.counter.segment_at(reading);
  return {horizon_.start_ns + offset_ns_, horizon_.end_ns - horizon_.start_ns, horizon_.start_ns,
          uint64_t{1} << 32};
}

bool RingClock::is_recent(uint64_t reading) const {
  constexpr uint64_t skew_allowed = 10'000'000;
  const uint64_t end = uses_counter_ ? horizon_.counter.latest().ticks : horizon_.end_ns + offset_ns_;
  const uint64_t now = uses_counter_ ? wire::read_counter() : monotonic_ns() + offset_ns_;
  return reading >= end && reading <= now + skew_allowed;
}

uint64_t RingClock::nearest_ns(uint64_t reading) const {
  if (const ClockSegment segment = segment_at(reading); segment.covers(reading))
    return segment.to_ns(reading);
  const uint64_t start = uses_counter_ ? horizon_.counter.first().ticks : horizon_.start_ns + offset_ns_;
  if (reading < start) return horizon_.start_ns;
  // It was taken since the horizon, which is long ago if the recorder has had to wait for a CPU.
  if (!uses_counter_) return std::min(reading - offset_ns_, monotonic_ns());
  CounterClock since;
  since.add(horizon_.counter.latest());
  since.add(CounterClock::read_anchor());
  const ClockSegment segment = since.segment_at(reading);
  return segment.covers(reading) ? segment.to_ns(reading) : since.latest().ns;
}

}  // namespace weft::capture
