#include "capture/quotas/quota_tracker.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

/// The kernel's timer is not much more punctual than this.
constexpr uint64_t refill_precision_ns = 500'000;
constexpr uint64_t shortest_reading_period_ns = 1'000'000, longest_reading_period_ns = 5'000'000;
constexpr uint64_t readings_per_period = 20;
/// A cgroup that has not run for this long is read only when the recorder wakes anyway.
constexpr uint64_t quota_idle_after_ns = 2'000'000'000;
constexpr uint64_t max_releases_at_once = 64;

}  // namespace

void QuotaTracker::narrow_refill(uint64_t begin_ns, uint64_t end_ns) {
  begin_ns = std::max(begin_ns, end_ns - std::min(end_ns, period_ns_));
  uint64_t earliest_ns = UINT64_MAX, latest_ns = 0;
  if (refill_latest_ns_ != 0) {
    // No more than two repeats of the known range can overlap one period.
    const uint64_t shift_ns = (end_ns - refill_earliest_ns_) / period_ns_ * period_ns_;
    for (const uint64_t ns : {shift_ns, shift_ns - std::min(shift_ns, period_ns_)}) {
      const uint64_t from_ns = std::max(begin_ns, refill_earliest_ns_ + ns);
      const uint64_t until_ns = std::min(end_ns, refill_latest_ns_ + ns);
      if (ns == 0 || from_ns > until_ns) continue;
      earliest_ns = std::min(earliest_ns, from_ns);
      latest_ns = std::max(latest_ns, until_ns);
    }
  }
  refill_earliest_ns_ = latest_ns != 0 ? earliest_ns : begin_ns;
  refill_latest_ns_ = latest_ns != 0 ? latest_ns : end_ns;
}

std::vector<QuotaRelease> QuotaTracker::see(const Reading& reading) {
  const ThrottleCounts before = last_.counts, &now = reading.counts;
  const uint64_t begin_ns = last_.before_ns, end_ns = reading.after_ns;
  const uint64_t periods = period_ns_ != 0 && now.periods > before.periods ? now.periods - before.periods : 0;
  // Without a period, the total is the difference of two, and so is not exact.
  const bool has_grown = now.throttled_ns > before.throttled_ns + (period_ns_ != 0 ? 0 : refill_precision_ns);
  last_ = reading;
  last_.counts.throttled_ns = std::max(now.throttled_ns, before.throttled_ns);
  if (periods != 0) narrow_refill(begin_ns, end_ns);
  if (periods != 0 || has_grown) active_ns_ = end_ns;
  if (!has_grown) return {};

  const uint64_t grown_ns = now.throttled_ns - before.throttled_ns;
  const uint64_t throttled_periods = now.throttled_periods - before.throttled_periods;
  // Time that a CPU gives back is handed out between two refills.
  if (periods == 0 || throttled_periods == 0) return {{begin_ns, end_ns, grown_ns, true}};
  const bool is_certain = throttled_periods >= periods;
  if (periods > max_releases_at_once) return {{begin_ns, end_ns, period_ns_, false}};
  // The refill that has shown the phase may have come late, and no release may be dated after its time.
  const uint64_t lateness_ns = std::min(period_ns_ / readings_per_period, longest_reading_period_ns);
  std::vector<QuotaRelease> releases;
  for (uint64_t ago_ns = (periods - 1) * period_ns_; releases.size() < periods; ago_ns -= period_ns_) {
    const uint64_t latest_ns = std::max(refill_latest_ns_, begin_ns + ago_ns) - ago_ns;
    const uint64_t earliest_ns = std::max(refill_earliest_ns_ - lateness_ns, begin_ns + ago_ns) - ago_ns;
    releases.push_back({earliest_ns, latest_ns + refill_precision_ns, grown_ns, is_certain});
  }
  return releases;
}

uint64_t QuotaTracker::next_reading_ns() const {
  const uint64_t now_ns = last_.after_ns;
  if (now_ns - active_ns_ > quota_idle_after_ns) return UINT64_MAX;
  if (period_ns_ == 0) return now_ns + longest_reading_period_ns;
  const uint64_t regular_ns = now_ns + std::clamp(period_ns_ / readings_per_period,
                                                  shortest_reading_period_ns, longest_reading_period_ns);
  if (refill_latest_ns_ - refill_earliest_ns_ <= refill_precision_ns) return regular_ns;
  const uint64_t middle_ns = refill_earliest_ns_ + (refill_latest_ns_ - refill_earliest_ns_) / 2;
  return std::min(regular_ns, now_ns + period_ns_ - (now_ns - middle_ns) % period_ns_);
}

}  // namespace weft::capture
