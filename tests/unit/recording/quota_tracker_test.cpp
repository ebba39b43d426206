#include "capture/quotas/quota_tracker.hpp"

#include <gtest/gtest.h>

namespace weft::capture {
namespace {

constexpr uint64_t tracker_ms = 1'000'000;

QuotaTracker::Reading reading_at(uint64_t time_ms, uint64_t periods) {
  return {{periods, periods, periods * 90 * tracker_ms}, time_ms * tracker_ms, time_ms * tracker_ms};
}

TEST(QuotaTracker, ALateRefillDoesNotDateTheNextOneLate) {
  QuotaTracker tracker(100 * tracker_ms, reading_at(1002, 0));
  // The refill that was due at 1,000 ms comes between 1,002 and 1,003.
  ASSERT_EQ(tracker.see(reading_at(1003, 1)).size(), 1U);
  tracker.see(reading_at(1099, 1));
  const std::vector<QuotaRelease> releases = tracker.see(reading_at(1104, 2));
  ASSERT_EQ(releases.size(), 1U);
  EXPECT_LE(releases[0].earliest_ns, 1100 * tracker_ms);
  EXPECT_GE(releases[0].earliest_ns, 1099 * tracker_ms);
}

}  // namespace
}  // namespace weft::capture
