#include "analysis/comparison/noise.hpp"

#include <algorithm>
#include <cmath>

namespace weft::analysis {
namespace {

/// One test's chance of a false alarm is below this, even without the margin.
constexpr double significance = 0.001;

/// The logarithm of how much likelier these counts are with a share of their own than with `common_share`.
double log_likelihood_ratio(const Exceedances& spans, double common_share) {
  const auto term = [](double seen, double expected) {
    return seen > 0 ? seen * std::log(seen / expected) : 0;
  };
  return term(spans.longer, spans.count * common_share) +
         term(spans.count - spans.longer, spans.count * (1 - common_share));
}

/// The ratio that two runs of one program can have, if the shorter time is this.
double margin_of(int64_t ns, const Percentile& percentile) {
  // A few cache misses or one interrupt can double the shortest spans.
  constexpr double short_span_ns = 50'000;
  return percentile.least_ratio * (1 + short_span_ns / (short_span_ns + static_cast<double>(ns)));
}

}  // namespace

std::optional<Both<int64_t>> cuts_between(const Both<int64_t>& ns, const Percentile& percentile) {
  const int64_t shorter_ns = std::max<int64_t>(std::min(ns[0], ns[1]), 1);
  const auto shorter = static_cast<double>(shorter_ns), longer = static_cast<double>(std::max(ns[0], ns[1]));
  const double margin = margin_of(shorter_ns, percentile);
  if (longer <= shorter * margin) return {};
  const double lower_cut = std::sqrt(shorter * longer / margin);
  Both<int64_t> cuts = {static_cast<int64_t>(lower_cut),
                        static_cast<int64_t>(std::min(lower_cut * margin, longer - 1))};
  if (ns[0] > ns[1]) std::swap(cuts[0], cuts[1]);
  return cuts;
}

void ExceedanceCounter::add(bool is_longer) {
  Block& block = blocks_[std::min(seen_++ * blocks_.size() / std::max<uint64_t>(expected_count_, 1),
                                  blocks_.size() - 1)];
  ++block.count;
  block.longer += is_longer ? 1 : 0;
}

Exceedances ExceedanceCounter::result() const {
  Exceedances all;
  for (const Block& block : blocks_) all.longer += static_cast<double>(block.longer);
  all.count = static_cast<double>(seen_);
  if (all.longer == 0 || all.longer == all.count) return all;
  // The variance among the blocks, as a multiple of what independent spans would give.
  const double share = all.longer / all.count;
  double chi_square = 0, freedom = -1;
  for (const Block& block : blocks_) {
    if (block.count == 0) continue;
    const double expected = share * static_cast<double>(block.count);
    chi_square += std::pow(static_cast<double>(block.longer) - expected, 2) / (expected * (1 - share));
    ++freedom;
  }
  all.burst_length = std::max(chi_square / std::max(freedom, 1.0), 1.0);
  return all;
}

bool is_more_often(const Exceedances& more, const Exceedances& fewer, const Percentile& percentile) {
  if (more.longer == 0 || fewer.count == 0 ||
      more.longer / more.count < percentile.least_rate_ratio * fewer.longer / fewer.count)
    return false;
  // A likelihood-ratio test, in which each burst is one observation.
  const double common_share = (more.longer + fewer.longer) / (more.count + fewer.count);
  const double evidence =
      log_likelihood_ratio(more, common_share) + log_likelihood_ratio(fewer, common_share);
  return evidence / std::max(more.burst_length, fewer.burst_length) > -std::log(significance);
}

}  // namespace weft::analysis
