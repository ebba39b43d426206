#include "spans/durations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::spans {
namespace {

constexpr size_t max_exact = 10'000;
/// Each power of two is divided evenly among 2^7 counters.
constexpr unsigned fine_bits = 7;
constexpr uint64_t fine_count = 1 << fine_bits;

size_t index_of(uint64_t ns) {
  const unsigned shift = static_cast<unsigned>(std::bit_width(ns | fine_count)) - fine_bits - 1;
  return shift * fine_count + (ns >> shift);
}

int64_t start_of(size_t index) {
  const size_t shift = std::max<size_t>(index / fine_count, 1) - 1;
  return static_cast<int64_t>(std::min<uint64_t>((index - shift * fine_count) << shift, INT64_MAX));
}

}  // namespace

void Durations::add(int64_t ns) {
  if (++count_ <= max_exact) first_.push_back(ns);
  if (__builtin_add_overflow(total_ns_, ns, &total_ns_)) total_ns_ = INT64_MAX;
  min_ns_ = std::min(min_ns_, ns);
  max_ns_ = std::max(max_ns_, ns);
  const size_t index = index_of(ns);
  if (index >= counts_.size()) counts_.resize(index + 1);
  ++counts_[index];
}

int64_t Durations::percentile_ns(double percent) const {
  if (count_ == 0) return 0;
  const uint64_t rank =
      std::clamp<uint64_t>(std::llround(std::ceil(percent * static_cast<double>(count_) / 100)), 1, count_);
  if (count_ <= max_exact) {
    std::vector<int64_t> all = first_;
    std::ranges::nth_element(all, all.begin() + static_cast<int64_t>(rank - 1));
    return all[rank - 1];
  }
  size_t index = 0;
  for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++index];
  return std::clamp(start_of(index) + (start_of(index + 1) - start_of(index)) / 2, min_ns_, max_ns_);
}

std::vector<Durations::Bucket> Durations::histogram(unsigned buckets_per_doubling) const {
  std::vector<Bucket> buckets;
  const size_t step = fine_count / std::bit_floor(std::clamp<uint64_t>(buckets_per_doubling, 1, fine_count));
  for (size_t index = index_of(min_ns()); index < counts_.size();) {
    // Below 128 ns each counter covers one nanosecond, so a bucket has fewer counters.
    const size_t width =
        index >= fine_count ? step : std::max<size_t>(std::bit_floor(index) * step / fine_count, 1);
    index -= index % width;
    Bucket& bucket = buckets.emplace_back(Bucket{start_of(index), start_of(index + width), 0});
    for (const size_t end = index + width; index < end; ++index)
      bucket.count += index < counts_.size() ? counts_[index] : 0;
  }
  return buckets;
}

}  // namespace weft::spans
