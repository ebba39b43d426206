#include "capture/ring/counter_clock.hpp"

#include <algorithm>
#include <string>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "wire/clock.hpp"
#include "wire/control.hpp"

namespace weft::capture {
namespace {

constexpr size_t max_sync_points = 4096;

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

/// Reads the counter before and after CLOCK_MONOTONIC, and keeps the closest pair of a few attempts, since an
/// interrupt or a cold cache can delay any one.
CounterClock::SyncPoint CounterClock::read_sync_point() {
  SyncPoint best{};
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

void CounterClock::add(SyncPoint point) {
  if (!sync_points_.empty() && (point.ticks <= latest().ticks || point.ns < latest().ns)) return;
  sync_points_.push_back(point);
  if (sync_points_.size() < max_sync_points) return;
  // Only a thread that was paused in the middle of an event needs old sync points, so they are thinned out.
  size_t kept = 0;
  for (size_t index = 0; index < sync_points_.size(); index += index < max_sync_points / 2 ? 2 : 1) {
    sync_points_[kept++] = sync_points_[index];
  }
  sync_points_.resize(kept);
}

ClockSegment CounterClock::segment_at(uint64_t ticks) const {
  const auto end =
      std::upper_bound(sync_points_.begin(), sync_points_.end(), ticks,
                       [](uint64_t wanted, const SyncPoint& point) { return wanted < point.ticks; });
  if (end == sync_points_.begin() || end == sync_points_.end()) return {};
  const SyncPoint& begin = end[-1];
  const uint64_t count = end->ticks - begin.ticks;
  __extension__ using Wide = unsigned __int128;
  return {begin.ticks, count, begin.ns, static_cast<uint64_t>((Wide{end->ns - begin.ns} << 32) / count)};
}

}  // namespace weft::capture
