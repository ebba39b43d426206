#include "analysis/explain/kind_totals.hpp"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

constexpr unsigned finest_buckets_per_doubling = 128;

}  // namespace

SpanKind analysis::KindTotals::statistics() const {
  SpanKind kind = {.name = name,
                   .count = durations.count(),
                   .min_ns = durations.min_ns(),
                   .median_ns = durations.percentile_ns(50),
                   .p99_ns = durations.percentile_ns(99),
                   .max_ns = durations.max_ns(),
                   .tail_calls = tail_calls,
                   .unfinished = unfinished,
                   .over_time = is_partial ? std::vector<SpanPeriod>() : over_time.periods(),
                   .slow = slow,
                   .kept = kept,
                   .is_partial = is_partial};
  for (const auto& [from_ns, to_ns, count] : durations.buckets())
    kind.buckets.push_back({from_ns, to_ns, count});
  for (uint32_t number = 0; number < by_request_name.size(); ++number) {
    const spans::Durations& some = by_request_name[number];
    if (some.count() == 0) continue;
    kind.requests.push_back(
        {request_names[number], some.count(), some.percentile_ns(50), some.percentile_ns(99), some.max_ns()});
  }
  std::ranges::sort(kind.requests, std::greater(), &RequestStatistics::max_ns);
  return kind;
}

std::vector<DurationBucket> histogram(const SpanKind& kind, unsigned buckets_per_doubling) {
  const uint64_t divisor = std::bit_floor(std::clamp(buckets_per_doubling, 1U, finest_buckets_per_doubling));
  const auto bucket_at = [&](uint64_t ns) {
    const uint64_t width_ns = std::max<uint64_t>(std::bit_floor(ns) / divisor, 1);
    ns -= ns % width_ns;
    return DurationBucket{static_cast<int64_t>(ns),
                          static_cast<int64_t>(std::min<uint64_t>(ns + width_ns, INT64_MAX))};
  };
  std::vector<DurationBucket> buckets;
  for (const DurationBucket& fine : kind.buckets) {
    const DurationBucket coarse = bucket_at(std::max<int64_t>(fine.from_ns, 0));
    if (buckets.empty()) buckets.push_back(coarse);
    while (buckets.back().from_ns < coarse.from_ns) buckets.push_back(bucket_at(buckets.back().to_ns));
    buckets.back().count += fine.count;
  }
  return buckets;
}

}  // namespace weft
