#include "capture/ring/counter_clock.hpp"

#include <algorithm>
#include <string>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "wire/clock.hpp"
#include "wire/control.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_anchors = 4096;

uint64_t read_fenced() {
  wire::counter_fence();
  const uint64_t ticks = wire::read_counter();
  wire::counter_fence();
  return ticks;
}

}  // namespace

bool counter_is_usable() {
  const char* const choice = std::getenv(wire::clock_variable);
  if (choice != nullptr && std::string_view(choice) == "monotonic") return false;
  return read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") ==
         std::string(wire::counter_clocksource) + "\n";
}

/// The tightest of a few brackets, as an interrupt or a cold cache can stretch any one.
CounterClock::Anchor CounterClock::read_anchor() {
  Anchor best{};
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = read_fenced();
    const uint64_t ns = monotonic_ns();
    const uint64_t width = read_fenced() - before;
    if (width < best_width) {
      best_width = width;
      best = {before + width / 2, ns};
    }
  }
  return best;
}

void CounterClock::add(Anchor anchor) {
  if (!anchors_.empty() && (anchor.ticks <= latest().ticks || anchor.ns < latest().ns)) return;
  anchors_.push_back(anchor);
  if (anchors_.size() < max_anchors) return;
  // Only a thread that was paused in the middle of an event needs old anchors, so they are thinned out.
  size_t kept = 0;
  for (size_t index = 0; index < anchors_.size(); index += index < max_anchors / 2 ? 2 : 1) {
    anchors_[kept++] = anchors_[index];
  }
  anchors_.resize(kept);
}

ClockSegment CounterClock::segment_at(uint64_t ticks) const {
  const auto end =
      std::upper_bound(anchors_.begin(), anchors_.end(), ticks,
                       [](uint64_t wanted, const Anchor& anchor) { return wanted < anchor.ticks; });
  if (end == anchors_.begin() || end == anchors_.end()) return {};
  const Anchor& begin = end[-1];
  const uint64_t count = end->ticks - begin.ticks;
  __extension__ using Wide = unsigned __int128;
  return {begin.ticks, count, begin.ns, static_cast<uint64_t>((Wide{end->ns - begin.ns} << 32) / count)};
}

}  // namespace weft::capture
