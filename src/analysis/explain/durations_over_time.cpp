#include "analysis/explain/durations_over_time.hpp"

#include <algorithm>
#include <numeric>

namespace weft::analysis {
namespace {

constexpr unsigned shift_of_second = 9;
constexpr int64_t shortest_period_ns = 1'000'000'000 >> shift_of_second;
constexpr int64_t max_periods = 64;
constexpr uint64_t min_spans_over_time = 500;

int64_t shortest_period_at(int64_t time_ns) {
  return time_ns / shortest_period_ns - (time_ns % shortest_period_ns < 0 ? 1 : 0);
}

int64_t start_of_period(int64_t number, unsigned shift) {
  int64_t time_ns = 0;
  if (!__builtin_mul_overflow(number << shift, shortest_period_ns, &time_ns)) return time_ns;
  return number < 0 ? INT64_MIN : INT64_MAX;
}

}  // namespace

spans::Durations& DurationsOverTime::period_at(int64_t time_ns) {
  const int64_t shortest = shortest_period_at(time_ns);
  if (periods_.empty()) first_ = shortest >> shift_;
  for (;; double_length()) {
    const int64_t number = shortest >> shift_, end = first_ + std::ssize(periods_);
    if (number >= first_ && number < end) [[likely]]
      return periods_[number - first_];
    if (std::max(end, number + 1) - std::min(first_, number) > max_periods) continue;
    for (; first_ > number; --first_) periods_.push_front(spans::Durations::coarse());
    if (number >= end) periods_.resize(number + 1 - first_, spans::Durations::coarse());
    return periods_[number - first_];
  }
}

void DurationsOverTime::double_length() {
  std::deque<spans::Durations> longer;
  for (int64_t number = first_; const spans::Durations& period : periods_) {
    if (longer.empty() || number % 2 == 0) longer.push_back(spans::Durations::coarse());
    longer.back().add(period);
    ++number;
  }
  periods_ = std::move(longer);
  first_ >>= 1;
  ++shift_;
}

void DurationsOverTime::add(int64_t begin_ns, int64_t end_ns, const spans::Durations& durations) {
  if (durations.count() == 0) return;
  has_counts_ = true;
  const int64_t length = shortest_period_at(end_ns) - shortest_period_at(begin_ns);
  while (shift_ < shift_of_second || int64_t{1} << shift_ < length) double_length();
  period_at(std::midpoint(begin_ns, end_ns)).add(durations);
}

std::vector<SpanPeriod> DurationsOverTime::periods() const {
  std::vector<SpanPeriod> periods;
  uint64_t count = 0;
  for (int64_t number = first_; const spans::Durations& period : periods_) {
    periods.push_back({start_of_period(number, shift_), start_of_period(number + 1, shift_), period.count(),
                       period.percentile_ns(50), period.percentile_ns(99), period.max_ns()});
    count += period.count();
    ++number;
  }
  const bool lasts_a_second = periods.size() << shift_ > size_t{1} << shift_of_second;
  if (!lasts_a_second || periods.size() < 2 || (count < min_spans_over_time && !has_counts_)) periods.clear();
  return periods;
}

}  // namespace weft::analysis
