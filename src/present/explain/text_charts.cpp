#include "present/explain/text_charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace weft::present {
namespace {

constexpr const char* bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

}  // namespace

void put_histogram(Output& output, const SpanKind& kind) {
  constexpr int columns_per_decade = 12;
  const auto column_of = [](int64_t ns) {
    return static_cast<int>(std::log10(static_cast<double>(std::max<int64_t>(ns, 1))) * columns_per_decade);
  };
  const int first_decade = column_of(kind.min_ns) / columns_per_decade;
  const int end_decade = column_of(kind.max_ns) / columns_per_decade + 1;
  std::vector<uint64_t> counts(column_of(kind.max_ns) + 1);
  for (const DurationBucket& bucket : kind.buckets)
    counts[column_of(std::clamp(bucket.to_ns - 1, kind.min_ns, kind.max_ns))] += bucket.count;
  const double tallest = std::log(static_cast<double>(std::max<uint64_t>(std::ranges::max(counts), 8)));
  output.put("  ");
  for (const uint64_t count : std::span(counts).subspan(first_decade * columns_per_decade))
    output.put(count == 0 ? " " : bars[std::lround(std::log(static_cast<double>(count)) / tallest * 7)]);
  output.put("\n  ");
  for (int decade = first_decade; decade <= end_decade; ++decade) {
    constexpr const char* units[] = {"ns", "us", "ms", "s"};
    const int unit = std::min(decade / 3, 3);
    const std::string label = fmt::format("|1{} {}", std::string(decade - 3 * unit, '0'), units[unit]);
    output.put(fmt::format("{:{}}", label, decade < end_decade ? columns_per_decade : 1));
  }
  output.end_line();
}

void put_over_time(Output& output, const SpanKind& kind) {
  const auto logarithm = [](int64_t ns) { return std::log2(static_cast<double>(std::max<int64_t>(ns, 1))); };
  double low = logarithm(kind.max_ns);
  for (const SpanPeriod& period : kind.over_time) {
    if (period.count != 0) low = std::min(low, logarithm(period.median_ns));
  }
  // A narrower scale would make much of noise.
  const double range = std::max(logarithm(kind.max_ns) - low, 3.0);

  output.end_line();
  for (const auto& [name, figure] :
       {std::pair("max", &SpanPeriod::max_ns), std::pair("p99", &SpanPeriod::p99_ns),
        std::pair("median", &SpanPeriod::median_ns)}) {
    output.put(fmt::format("  {:8}", name));
    int64_t least_ns = INT64_MAX, most_ns = 0;
    for (const SpanPeriod& period : kind.over_time) {
      const double height = std::clamp((logarithm(period.*figure) - low) / range, 0.0, 1.0);
      output.put(period.count == 0 ? " " : bars[std::lround(height * 7)]);
      if (period.count != 0) least_ns = std::min(least_ns, period.*figure);
      most_ns = std::max(most_ns, period.*figure);
    }
    output.put_line(fmt::format("  {} to {}", format_duration(least_ns), format_duration(most_ns)));
  }
  const SpanPeriod& first = kind.over_time.front();
  output.put(fmt::format("  {:8}|", ""));
  output.put_seconds(first.begin_ns);
  output.truncate(output.size() - 6);
  output.put_line(fmt::format(" s, and {} a column",
                              format_duration(static_cast<uint64_t>(first.end_ns) - first.begin_ns)));
}

}  // namespace weft::present
