#include "analysis/schedule/coverage.hpp"

#include <algorithm>

#include "analysis/schedule/scheduler_events.hpp"
#include "base/files.hpp"
#include "base/whole_number.hpp"
#include "reader/merger.hpp"

namespace weft::analysis {
namespace {

constexpr std::string_view begin_entry = "weft_switches_begin_ns", end_entry = "weft_switches_end_ns";
constexpr std::string_view loss_entry = "weft_switches_lost";

/// What weft's streams of the scheduler's events are named after; empty if the trace is not weft's.
std::string_view source_of_switches(const Reader& reader, size_t trace) {
  if (model::environment_entry(reader.traces()[trace].environment, "weft_layout").empty()) return {};
  const bool is_from_tracefs = std::ranges::any_of(reader.event_types(), [&](const EventType* type) {
    return type->trace == trace && type->name == "sched:sched_switch" && !type->roles.user_stack.type &&
           !type->roles.kernel_stack.type;
  });
  return is_from_tracefs ? "kernel" : "perf";
}

}  // namespace

void Coverage::narrow(int64_t from_ns, int64_t until_ns) {
  begin_ns = std::max(begin_ns, from_ns);
  end_ns = std::min(end_ns, until_ns);
}

void Coverage::add_to(model::Environment& environment) const {
  if (begin_ns != INT64_MIN) environment.emplace_back(begin_entry, std::to_string(begin_ns));
  if (end_ns != INT64_MAX) environment.emplace_back(end_entry, std::to_string(end_ns));
  environment.emplace_back(loss_entry, may_lose_switches ? "1" : "0");
}

Coverage coverage_of(const Reader& reader, size_t trace) {
  const TraceInfo& info = reader.traces()[trace];
  const auto entry = [&](std::string_view name) {
    return whole_number<int64_t>(model::environment_entry(info.environment, name));
  };
  Coverage coverage;
  if (const auto is_lossy = entry(loss_entry)) {
    if (const auto ns = entry(begin_entry)) coverage.begin_ns = reader::shift_time(*ns, info.offset_ns);
    if (const auto ns = entry(end_entry)) coverage.end_ns = reader::shift_time(*ns, info.offset_ns);
    coverage.may_lose_switches = *is_lossy != 0;
    return coverage;
  }
  const std::string source(source_of_switches(reader, trace));
  // Stacks are lost far sooner than switches, and a loss does not say which it was; its file's name does.
  const auto holds_lost_switches = [&](const std::string& name) {
    return name.find(source + "_lost") != std::string::npos;
  };
  coverage.may_lose_switches =
      source.empty() || std::ranges::any_of(list_folder(info.path), holds_lost_switches);
  for (const TraceInfo::Overwritten& overwritten : info.overwritten) {
    if (overwritten.source.ends_with(source))
      coverage.narrow(reader::shift_time(overwritten.until_ns, info.offset_ns), INT64_MAX);
  }
  return coverage;
}

std::optional<Coverage> common_coverage(const Reader& reader) {
  const std::vector<SchedulerEvent> events = find_scheduler_events(reader);
  std::optional<Coverage> common;
  for (size_t trace = 0; trace < reader.traces().size(); ++trace) {
    const auto is_its_switch = [&](const EventType* type) {
      return type->trace == trace && events[type->index].is_switch();
    };
    if (std::ranges::none_of(reader.event_types(), is_its_switch)) continue;
    const Coverage own = coverage_of(reader, trace);
    if (!common) common = own;
    common->narrow(own.begin_ns, own.end_ns);
    common->may_lose_switches |= own.may_lose_switches;
  }
  return common;
}

}  // namespace weft::analysis
