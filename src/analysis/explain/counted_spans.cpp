#include "analysis/explain/counted_spans.hpp"

#include <fmt/core.h>

#include "analysis/kept_detail.hpp"
#include "model/environment.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

/// One kind's counts in one of the recorder's periods.
struct CountedPeriod {
  int64_t begin_ns, end_ns;
  spans::Durations durations;
  uint64_t slow, tail_calls, cut, unpaired, open;
  std::vector<int64_t> open_since_ns;
};

int64_t time_before(int64_t time_ns, uint64_t length_ns) {
  int64_t earlier_ns = 0;
  return __builtin_sub_overflow(time_ns, length_ns, &earlier_ns) ? INT64_MIN : earlier_ns;
}

/// Empty if its histogram is malformed.
std::optional<CountedPeriod> read_period(const Event& event, const model::CountsMeaning& fields) {
  const auto number = [&](const Field* field) { return event.value(*field).bits(); };
  const Value histogram = event.value(*fields.histogram), ages = event.value(*fields.open_for_ns);
  std::string bytes(histogram.size(), '\0');
  for (size_t index = 0; index < bytes.size(); ++index)
    bytes[index] = static_cast<char>(histogram[index].bits());
  std::optional<spans::Durations> durations = spans::Durations::decode(
      bytes, static_cast<int64_t>(number(fields.min_ns)), static_cast<int64_t>(number(fields.max_ns)));
  if (!durations) return std::nullopt;
  CountedPeriod period = {time_before(event.time_ns(), number(fields.period_ns)),
                          event.time_ns(),
                          std::move(*durations),
                          number(fields.slow),
                          number(fields.tail_calls),
                          number(fields.cut),
                          number(fields.unpaired),
                          number(fields.open)};
  for (size_t index = 0; index < ages.size(); ++index)
    period.open_since_ns.push_back(time_before(event.time_ns(), ages[index].bits()));
  return period;
}

void add_period(const CountedPeriod& period, CountedKind& kind, CountedSpans& all) {
  kind.durations.add(period.durations);
  kind.slow += period.slow;
  kind.tail_calls += period.tail_calls;
  kind.unfinished += period.cut;
  kind.unpaired += period.unpaired;
  all.begin_ns = std::min(all.begin_ns, period.begin_ns);
  all.end_ns = std::max(all.end_ns, period.end_ns);
}

}  // namespace

CountedSpans read_counted_spans(Reader& reader) {
  CountedSpans result;
  if (!threshold_ns_of(reader)) return result;
  const reader::Selection selection = reader::selection_of(reader);
  std::vector<bool> is_usable;
  for (const TraceInfo& trace : reader.traces()) {
    const std::string_view state = model::environment_entry(trace.environment, model::span_counts_entry);
    is_usable.push_back(threshold_ns_of(trace) && (state.empty() || state == model::cut_counts));
    result.is_range |= is_usable.back() && (selection.narrows() || !state.empty() || !trace.complete);
  }

  // By trace and name. Each total stands for all the periods that --max-size had removed by then.
  using Key = std::pair<size_t, std::string>;
  std::map<Key, CountedPeriod> latest, totals;
  std::map<std::pair<Key, std::string>, spans::Durations> request_totals;
  read_roles(reader, {model::Role::span_counts}, [&](const Event& event) {
    const model::CountsMeaning& fields = model::meaning_of(event.type()).counts;
    const size_t trace = event.type().trace;
    const Value name = event.value(*fields.name);
    if (!is_usable[trace] || name.kind() != Kind::string) return;
    const std::optional<CountedPeriod> period = read_period(event, fields);
    if (!period) {
      const std::string message = fmt::format("some counts of {} are damaged, and are left out", name.text());
      return reader::add_warning(reader, {reader.traces()[trace].path, {}, message, true}, trace);
    }
    if (period->end_ns <= selection.begin_ns || period->begin_ns > selection.end_ns) return;
    const std::pair key(trace, std::string(name.text()));
    CountedKind& kind = result.kinds[key.second];
    const bool is_total = event.value(*fields.is_total).bits() != 0;
    if (const Value request = event.value(*fields.request);
        request.kind() == Kind::string && !request.text().empty()) {
      const std::string request_name(request.text());
      is_total ? void(request_totals[{key, request_name}] = period->durations)
               : kind.by_request_name[request_name].add(period->durations);
      return;
    }
    if (is_total) {
      totals.insert_or_assign(key, *period);
    } else {
      add_period(*period, kind, result);
      kind.over_time.add(period->begin_ns, period->end_ns, period->durations);
    }
    latest.insert_or_assign(key, *period);
  });

  for (const auto& [key, total] : totals) add_period(total, result.kinds[key.second], result);
  for (const auto& [key, total] : request_totals)
    result.kinds[key.first.second].by_request_name[key.second].add(total);
  for (const auto& [key, period] : latest) {
    CountedKind& kind = result.kinds[key.second];
    kind.unfinished += period.open;
    for (const int64_t since_ns : period.open_since_ns) kind.open.emplace(key.first, since_ns);
  }
  return result;
}

}  // namespace weft::analysis
