#include "analysis/schedule/coverage.hpp"

#include "model/meaning.hpp"
#include "reader/merger.hpp"
#include "reader/traces.hpp"

namespace weft::analysis {
namespace {

model::SwitchCoverage shifted_coverage(const Reader& reader, size_t trace) {
  model::SwitchCoverage coverage = reader::trace_of(reader, trace).coverage;
  for (int64_t* time_ns : {&coverage.begin_ns, &coverage.end_ns, &coverage.overwritten_until_ns})
    *time_ns = reader::shift_time(*time_ns, reader.traces()[trace].offset_ns);
  return coverage;
}

}  // namespace

std::optional<model::SwitchCoverage> common_coverage(const Reader& reader) {
  std::vector<bool> has_switches(reader.traces().size());
  for (const EventType* type : reader.event_types()) {
    if (model::meaning_of(*type).is_switch()) has_switches[type->trace] = true;
  }
  std::optional<model::SwitchCoverage> common;
  for (size_t trace = 0; trace < has_switches.size(); ++trace) {
    if (!has_switches[trace]) continue;
    const model::SwitchCoverage own = shifted_coverage(reader, trace);
    if (!common) common = own;
    common->narrow(own.begin_ns, own.end_ns);
    common->overwritten_until_ns = std::max(common->overwritten_until_ns, own.overwritten_until_ns);
    common->may_lose_switches |= own.may_lose_switches;
    common->is_throughout &= own.is_throughout;
    common->marks_recorded_threads &= own.marks_recorded_threads;
    if (own.stated_source.empty()) common->stated_source.clear();
  }
  return common;
}

int64_t kernel_events_overwritten_until_ns(const Reader& reader) {
  int64_t time_ns = INT64_MIN;
  for (size_t trace = 0; trace < reader.traces().size(); ++trace)
    time_ns = std::max(time_ns, shifted_coverage(reader, trace).overwritten_until_ns);
  return time_ns;
}

}  // namespace weft::analysis
