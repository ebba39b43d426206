#include "analysis/summary/summary.hpp"

#include <algorithm>
#include <set>

#include "analysis/kept_detail.hpp"
#include "replay/log.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_listed_losses = 10'000;

}  // namespace

Summary::Summary(Reader& reader) : traces(reader.traces()), threshold_ns(threshold_ns_of(reader)) {
  for (const KeptDetail& kept : read_kept_detail(reader)) omitted += kept.omitted_events;
  reader.follow_losses([this](const Loss& loss) {
    lost.add(loss);
    if (++loss_count <= max_listed_losses) first_losses.push_back(loss);
  });
  std::vector<uint64_t> counts(reader.event_types().size());
  int64_t earliest_ns = INT64_MAX;
  int64_t latest_ns = INT64_MIN;
  reader.iterate([&](const Event& event) {
    ++counts[event.type().index];
    if (!event.type().has_time) return;
    earliest_ns = std::min(earliest_ns, event.time_ns());
    latest_ns = std::max(latest_ns, event.time_ns());
  });
  if (earliest_ns <= latest_ns) {
    first_ns = earliest_ns;
    last_ns = latest_ns;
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
