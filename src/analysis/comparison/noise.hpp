#pragma once

// Tells a change from noise. Two runs of one program differ in three ways, and each has its guard:
//
// - As a whole, with the CPU's clock, its caches and the layout of memory. No statistic of one run shows
// that, so
//   a difference has to exceed a margin.
// - By chance. With the margin taken off, the spans beyond a cut have to be significantly more frequent in
// one run.
// - In bursts, where one stall slows many spans in a row. Those count as one.

#include "analysis/comparison/comparison.hpp"

namespace weft::analysis {

struct Percentile {
  double percent;
  double band_percent;  ///< The spans within so many percentiles of it are those that explain it.
  uint64_t least_count;
  double least_ratio;       ///< Of the two percentiles, if the spans are long.
  double least_rate_ratio;  ///< Of the shares of spans beyond the cut.
};
constexpr Percentile median_percentile = {50, 20, 10, 1.1, 1.1}, tail_percentile = {99, 0.5, 100, 1.5, 3};

/// Empty if two percentiles are within the margin. Otherwise, for each, a duration between them. Those two
/// are the margin apart.
std::optional<Both<int64_t>> cuts_between(const Both<int64_t>& ns, const Percentile& percentile);

/// How many of some spans are longer than a cut.
struct Exceedances {
  double longer = 0, count = 0;
  double burst_length = 1;  ///< How many of them are one piece of evidence.
};

/// Counts them in blocks of consecutive spans, whose differences show bursts.
class ExceedanceCounter {
 public:
  explicit ExceedanceCounter(uint64_t expected_count) : expected_count_(expected_count) {}
  void add(bool is_longer);
  Exceedances result() const;

 private:
  struct Block {
    uint64_t longer = 0, count = 0;
  };
  uint64_t expected_count_, seen_ = 0;
  std::array<Block, 20> blocks_;
};

/// Whether the first are more frequent than the second, beyond chance.
bool is_more_often(const Exceedances& more, const Exceedances& fewer, const Percentile& percentile);

}  // namespace weft::analysis
