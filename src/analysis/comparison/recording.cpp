#include "analysis/comparison/recording.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/explain/explanation.hpp"
#include "analysis/read_through.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/error.hpp"

namespace weft::analysis {

Recording::Recording(Reader& reader, const ExplainOptions& options)
    : reader_(reader), options_(options), symbolizer_(make_symbolizer(reader, options)) {
  // A command has no events of its own, so it is known only as the slowest span.
  options_.top = 1;
  try {
    measured_ = find_slowest_spans(reader, stacks_, options_);
  } catch (const Error& error) {
    throw Error(error.code(), reader.traces()[0].path + ": " + error.problem(), error.cause(),
                error.remedy());
  }
  for (uint32_t index = 0; index < measured_.kinds.size(); ++index) {
    const KindTotals& kind = measured_.kinds[index];
    if (kind.durations.count() == 0 && kind.unfinished == 0) continue;
    groups_.push_back(
        {.name = kind.name, .kind = index, .durations = &kind.durations, .unfinished = kind.unfinished});
    for (uint32_t number = 0; number < kind.by_request_name.size(); ++number) {
      if (kind.by_request_name[number].count() != 0)
        groups_.push_back(
            {kind.name, kind.request_names[number], index, number, &kind.by_request_name[number]});
    }
  }
}

size_t Recording::add_probe(const SpanGroup& group, const Percentile& percentile, int64_t cut_ns) {
  // The percentiles of many spans are approximate.
  constexpr int64_t slack_divisor = 30;
  const spans::Durations& durations = *group.durations;
  const int64_t from_ns = durations.percentile_ns(percentile.percent - percentile.band_percent);
  const int64_t to_ns = durations.percentile_ns(percentile.percent + percentile.band_percent);
  Probe probe = {&group,
                 cut_ns,
                 from_ns - from_ns / slack_divisor,
                 to_ns + std::min(to_ns / slack_divisor, INT64_MAX - to_ns),
                 0,
                 ExceedanceCounter(durations.count())};
  for (const spans::Durations::Bucket& bucket : durations.buckets()) {
    if (bucket.to_ns > probe.band_from_ns && bucket.from_ns <= probe.band_to_ns)
      probe.band_count += bucket.count;
  }
  probes_.push_back(probe);
  return probes_.size() - 1;
}

void Recording::see(const Span& span, Probe& probe, uint64_t sample_size) const {
  const int64_t ns = span.duration_ns();
  if (probe.group->name_number != Span::no_name && probe.group->name_number != span.name_number) return;
  probe.counter.add(ns > probe.cut_ns);
  // A recorder with a threshold keeps the detail of only the slower spans.
  if (ns < probe.band_from_ns || ns > probe.band_to_ns || ns <= measured_.threshold_ns) return;
  // The sample is spread over the whole recording.
  if (probe.picked.size() < sample_size &&
      probe.seen_in_band++ * sample_size >= probe.picked.size() * probe.band_count)
    probe.picked.push_back({span});
}

void Recording::run_probes() {
  constexpr uint64_t most_explained = 20'000, largest_sample = 300, smallest_sample = 3;
  const uint64_t sample_size = std::clamp(most_explained / probes_.size(), smallest_sample, largest_sample);
  std::vector<std::vector<Probe*>> by_kind(measured_.kinds.size());
  for (Probe& probe : probes_) {
    by_kind[probe.group->kind].push_back(&probe);
    for (const SlowSpan& slow : measured_.spans) {
      if (slow.is_command && slow.span.kind == probe.group->kind) probe.picked.push_back(slow);
    }
  }
  SpanTracker tracker(reader_, options_.between);
  // It must number the kinds as the first pass did.
  for (const KindTotals& kind : measured_.kinds) tracker.kind_named(kind.name);
  const auto begin = [&](const Event& event) {
    Span& span = tracker.begin(event);
    KindTotals& kind = measured_.kinds[span.kind];
    if (!kind.is_request) return;
    const model::RequestMeaning& fields = model::meaning_of(event.type()).request;
    span.request_key = static_cast<uint32_t>(event.value(*fields.key).bits());
    if (const Value name = event.value(*fields.name); name.kind() == Kind::string && !name.text().empty())
      span.name_number = kind.request_names.number_of(name.text());
  };
  const auto on_event = [&](const Event& event) {
    if (tracker.begins(event.type())) return begin(event);
    if (const Span* const span = tracker.see_other(event)) {
      for (Probe* const probe : by_kind[span->kind]) see(*span, *probe, sample_size);
    }
  };
  read_through(reader_, on_event, [&](const Loss& loss) { tracker.lose(loss); });
}

Exceedances Recording::exceedances(size_t probe) const {
  const Probe& asked = probes_[probe];
  if (!measured_.threshold_ns) return asked.counter.result();
  // Such a recorder has only counted most spans, so their order is not known. Bursts are assumed.
  Exceedances counted = {.count = static_cast<double>(asked.group->durations->count())};
  for (const spans::Durations::Bucket& bucket : asked.group->durations->buckets()) {
    if (bucket.from_ns > asked.cut_ns) counted.longer += static_cast<double>(bucket.count);
  }
  counted.burst_length = std::max(std::sqrt(std::min(counted.longer, counted.count - counted.longer)), 1.0);
  return counted;
}

void Recording::explain(const std::vector<size_t>& probes) {
  measured_.spans.clear();
  for (const size_t probe : probes) {
    for (const SlowSpan& picked : probes_[probe].picked) {
      if (explained_.emplace(picked.span.number, measured_.spans.size()).second)
        measured_.spans.push_back(picked);
    }
  }
  if (!measured_.spans.empty()) explanation_ = explain_spans(reader_, stacks_, measured_, options_);
}

ExplainedSample Recording::sample(size_t probe) const {
  ExplainedSample sample = {&explanation_};
  for (const SlowSpan& picked : probes_[probe].picked)
    sample.spans.push_back(&explanation_.spans[explained_.at(picked.span.number)]);
  return sample;
}

}  // namespace weft::analysis
