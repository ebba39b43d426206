#include "capture/keep/span_counts.hpp"

#include "base/byte_buffer.hpp"

namespace weft::capture {
namespace {

/// Periods end at whole seconds of the clock.
constexpr uint64_t counting_period_ns = 1'000'000'000;
/// With many busy kinds of span, periods are longer, so that the counts take no more than this a second.
constexpr uint64_t count_bytes_per_second = 4096;
constexpr uint64_t max_period_seconds = 60;
constexpr size_t max_listed_open_spans = 32;

ctf_writer::EventLayout span_counts_layout() {
  using ctf_writer::Number;
  using ctf_writer::Shape;
  return {.name = "weft:span_counts",
          .fields = {{"name", Shape::string},
                     {"request", Shape::string},
                     {"period_ns"},
                     {.name = "is_total", .number = Number::boolean, .size = 1},
                     {"count"},
                     {"min_ns"},
                     {"median_ns"},
                     {"p99_ns"},
                     {"max_ns"},
                     {"slow"},
                     {"tail_calls"},
                     {"cut"},
                     {"unpaired"},
                     {"open"},
                     {"open_for_ns", Shape::sequence},
                     {"histogram", Shape::sequence, Number::hexadecimal, 1}}};
}

}  // namespace

void SpanCounts::Counts::add(const Counts& later) {
  durations.add(later.durations);
  for (const auto& [number, more] : later.by_name) by_name[number].add(more);
  slow += later.slow;
  tail_calls += later.tail_calls;
  cut += later.cut;
  unpaired += later.unpaired;
  end_ns = later.end_ns;
  open = later.open;
  slow_open_since_ns = later.slow_open_since_ns;
}

SpanCounts::SpanCounts(ctf_writer::SinkGroup& sinks, const SpanLayouts& layouts, uint64_t threshold_ns,
                       uint64_t start_ns)
    : sinks_(sinks),
      sink_(sinks.open("counts", 0)),
      id_(sink_.declare(span_counts_layout())),
      layouts_(layouts),
      threshold_ns_(static_cast<int64_t>(threshold_ns)),
      start_ns_(start_ns),
      period_begin_ns_(start_ns),
      period_end_ns_(start_ns - start_ns % counting_period_ns + counting_period_ns) {}

void SpanCounts::end_period(uint64_t time_ns, const spans::SpanPairer& pairer) {
  pairer.for_each_open([&](const spans::Span& span, bool, bool) {
    Counts& period = kind_of(span.family).period;
    ++period.open;
    if (static_cast<int64_t>(time_ns) - span.begin_ns > threshold_ns_)
      period.slow_open_since_ns.push_back(span.begin_ns);
  });

  size_t written_bytes = 0;
  for (uint32_t family = 0; family < kinds_.size(); ++family) {
    Kind& kind = kinds_[family];
    Counts period = std::exchange(kind.period, {});
    period.end_ns = time_ns;
    std::vector<int64_t>& oldest = period.slow_open_since_ns;
    const auto listed_end = oldest.begin() + std::min<ptrdiff_t>(std::ssize(oldest), max_listed_open_spans);
    std::partial_sort(oldest.begin(), listed_end, oldest.end());
    oldest.erase(listed_end, oldest.end());
    const int64_t abandoned_count =
        std::max<int64_t>(kind.unaccounted - static_cast<int64_t>(period.open), 0);
    period.unpaired += abandoned_count;
    kind.unaccounted -= abandoned_count;

    if (period.durations.count() + period.cut + period.unpaired == 0 && period.open == kind.written_open &&
        oldest == kind.written_open_since_ns)
      continue;
    kind.written_open = period.open;
    kind.written_open_since_ns = oldest;
    count_ += period.durations.count();
    slow_count_ += period.slow;
    written_bytes += write(family, period, period_begin_ns_, false);
    by_generation_[sinks_.generation()][family].add(period);
  }

  const uint64_t seconds = std::min(1 + written_bytes / count_bytes_per_second, max_period_seconds);
  period_begin_ns_ = time_ns;
  period_end_ns_ = time_ns - time_ns % counting_period_ns + seconds * counting_period_ns;
}

void SpanCounts::replace_removed() {
  if (std::exchange(first_generation_, sinks_.first_generation()) == sinks_.first_generation()) return;
  while (!by_generation_.empty() && by_generation_.begin()->first < first_generation_) {
    for (const auto& [family, counts] : by_generation_.begin()->second) removed_[family].add(counts);
    by_generation_.erase(by_generation_.begin());
  }
  // In time order, they need only one stream.
  std::vector<std::pair<uint64_t, uint32_t>> order;
  for (const auto& [family, counts] : removed_) order.emplace_back(counts.end_ns, family);
  std::ranges::sort(order);
  for (const auto& [end_ns, family] : order) write(family, removed_[family], start_ns_, true);
}

size_t SpanCounts::write(uint32_t family, const Counts& counts, uint64_t begin_ns, bool is_total) {
  size_t size = write_event(family, {}, counts, begin_ns, is_total);
  for (const auto& [number, durations] : counts.by_name) {
    size += write_event(family, kinds_[family].names[number],
                        {.durations = durations, .end_ns = counts.end_ns}, begin_ns, is_total);
  }
  return size;
}

size_t SpanCounts::write_event(uint32_t family, std::string_view request, const Counts& counts,
                               uint64_t begin_ns, bool is_total) {
  const spans::Durations& durations = counts.durations;
  ByteBuffer bytes;
  bytes.put_c_string(layouts_.name_of(family));
  bytes.put_c_string(request);
  bytes.put(counts.end_ns - begin_ns);
  bytes.put(is_total);
  bytes.put(durations.count());
  for (const int64_t ns :
       {durations.min_ns(), durations.percentile_ns(50), durations.percentile_ns(99), durations.max_ns()})
    bytes.put(ns);
  for (const uint64_t count : {counts.slow, counts.tail_calls, counts.cut, counts.unpaired, counts.open})
    bytes.put(count);
  bytes.put(static_cast<uint32_t>(counts.slow_open_since_ns.size()));
  for (const int64_t since_ns : counts.slow_open_since_ns) bytes.put(counts.end_ns - since_ns);
  bytes.put_sized<uint32_t>(durations.encode());
  std::memcpy(sink_.write_event({}, counts.end_ns, id_, bytes.size()), bytes.data(), bytes.size());
  return bytes.size();
}

}  // namespace weft::capture
