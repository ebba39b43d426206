#include "analysis/summary/summary.hpp"

#include <algorithm>
#include <set>

#include "analysis/kept_detail.hpp"
#include "reader/unordered.hpp"
#include "replay/log.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_listed_losses = 10'000;

void keep_first(std::vector<Loss>& losses) {
  std::ranges::sort(losses, {}, [](const Loss& loss) {
    return std::tie(loss.begin_ns, loss.end_ns, loss.trace, loss.cpu, loss.tid, loss.events);
  });
  losses.resize(std::min(losses.size(), max_listed_losses));
}

/// What one worker has seen.
struct EventTally {
  std::vector<uint64_t> counts;  ///< By EventType::index.
  int64_t earliest_ns = INT64_MAX, latest_ns = INT64_MIN;

  void add(std::span<const detail::Record> events) {
    int64_t earliest = earliest_ns, latest = latest_ns;
    for (const detail::Record& event : events) {
      ++counts[event.type->index];
      if (!event.type->has_time) continue;
      earliest = std::min(earliest, event.time_ns);
      latest = std::max(latest, event.time_ns);
    }
    earliest_ns = earliest;
    latest_ns = latest;
  }
};

}  // namespace

Summary::Summary(Reader& reader) : traces(reader.traces()), threshold_ns(threshold_ns_of(reader)) {
  for (const KeptDetail& kept : read_kept_detail(reader)) omitted += kept.omitted_events;
  WorkerPool workers;
  std::vector<uint64_t> counts(reader.event_types().size());
  std::vector<EventTally> tallies(workers.size(), {counts});
  std::mutex adding_loss;
  const auto add_events = [&](size_t worker, const model::Stream&, std::span<const detail::Record> some) {
    tallies[worker].add(some);
  };
  const auto add_loss = [&](size_t, const Loss& loss) {
    const std::lock_guard lock(adding_loss);
    lost.add(loss);
    ++loss_count;
    first_losses.push_back(loss);
    if (first_losses.size() == 2 * max_listed_losses) keep_first(first_losses);
  };
  reader::read_unordered(reader, workers, {add_events, add_loss});
  keep_first(first_losses);
  for (const EventTally& tally : tallies) {
    std::ranges::transform(counts, tally.counts, counts.begin(), std::plus());
    if (tally.earliest_ns > tally.latest_ns) continue;
    first_ns = std::min(tally.earliest_ns, first_ns.value_or(INT64_MAX));
    last_ns = std::max(tally.latest_ns, last_ns.value_or(INT64_MIN));
  }
  for (const EventType* type : reader.event_types()) {
    if (counts[type->index] == 0) continue;
    events += counts[type->index];
    by_name[type->name].count += counts[type->index];
    by_name[type->name].types.push_back(type);
  }
  is_complete =
      std::all_of(traces.begin(), traces.end(), [](const TraceInfo& trace) { return trace.complete; });
  for (const TraceInfo& trace : traces) {
    for (const TraceInfo::Overwritten& part : trace.overwritten) overwritten += part.events;
    if (!replay::Log::exists_in(trace.path)) continue;
    const replay::Log log(trace.path);
    instructions += log.instruction_count();
    is_complete = is_complete && !log.is_damaged();
  }
}

std::vector<const Field*> Summary::EventTotal::fields() const {
  std::vector<const Field*> found;
  std::set<std::string_view> names;
  for (const EventType* type : types) {
    for (const Field& field : type->fields) {
      if (names.insert(field.name).second) found.push_back(&field);
    }
  }
  return found;
}

}  // namespace weft::analysis
