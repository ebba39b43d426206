// Works out where a trace's switches come from and what it guarantees about them, and from that the roles of
// its events. docs/trace-layout.md describes what a weft trace can state.

#include "formats/known_events/known_events.hpp"

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/known_events/roles.hpp"
#include "formats/known_events/syscall_events.hpp"

namespace weft::known_events {
namespace {

constexpr std::string_view begin_entry = "weft_switches_begin_ns", end_entry = "weft_switches_end_ns";
constexpr std::string_view loss_entry = "weft_switches_lost";
constexpr std::string_view throughout_word = "throughout", marked_word = "marks-recorded-threads";
/// The names of the recorder's sources that read tracefs and perf, and of the two that BPF feeds.
constexpr std::string_view tracefs_source = "kernel", perf_source = "perf";
constexpr std::string_view bpf_switch_source = "scheduler", bpf_stack_source = "stacks";

struct SwitchOrigin {
  std::string_view source;  ///< Empty for another tracer's trace, any of whose losses may hold switches.
  bool has_originals = false;
  bool is_throughout = false;
  bool marks_recorded_threads = false;
};

SwitchOrigin parse_origin(std::string_view statement) {
  SwitchOrigin origin = {.source = take_until(statement, ' '), .has_originals = true};
  // A later weft may guarantee more, so other words are passed over.
  while (!statement.empty()) {
    const std::string_view word = take_until(statement, ' ');
    origin.is_throughout |= word == throughout_word;
    origin.marks_recorded_threads |= word == marked_word;
  }
  return origin;
}

/// For a trace that states nothing. weft records an event through perf if it is to have a stack, and
/// otherwise through tracefs.
SwitchOrigin infer_origin(const model::Trace& trace) {
  const bool is_weft = is_written_by_weft(trace.info.environment);
  // In a trace.dat every event type has optional stack fields, so those do not show that weft recorded
  // stacks.
  const auto is_recorded = [&](const Field& stack) {
    return stack.type && !(is_weft && stack.type->is_optional);
  };
  SwitchOrigin origin;
  for (const EventType& type : trace.event_types) {
    if (type.name == "sched:sched_switch" && !is_recorded(type.roles.user_stack)) {
      origin.is_throughout = true;
      origin.has_originals |= !is_recorded(type.roles.kernel_stack);
    }
    origin.is_throughout |= type.name == "cpu:switch";
    origin.marks_recorded_threads |= type.name == "cpu:switch" || type.name == "stack:switch";
  }
  if (is_weft) origin.source = origin.has_originals ? tracefs_source : perf_source;
  return origin;
}

/// In a named channel, a source is called CHANNEL-SOURCE.
bool is_source(std::string_view name, std::string_view source) {
  return name.ends_with(source) &&
         (name.size() == source.size() || name[name.size() - source.size() - 1] == '-');
}

void find_coverage(model::Trace& trace, const SwitchOrigin& origin) {
  const auto entry = [&](std::string_view name) {
    return whole_number<int64_t>(model::environment_entry(trace.info.environment, name));
  };
  // A converted trace has lost the names of its streams, and may hold only a selection, so its environment
  // states the coverage.
  const std::optional<int64_t> is_lossy = entry(loss_entry);
  model::SwitchCoverage& coverage =
      trace.coverage = {.begin_ns = entry(begin_entry).value_or(INT64_MIN),
                        .end_ns = entry(end_entry).value_or(INT64_MAX),
                        .may_lose_switches = is_lossy ? *is_lossy != 0 : origin.source.empty(),
                        .is_throughout = origin.is_throughout,
                        .marks_recorded_threads = origin.marks_recorded_threads};
  const bool is_uniform = is_lossy || origin.source.empty();
  for (const std::unique_ptr<model::Stream>& stream : trace.streams) {
    stream->may_lose_switches =
        is_uniform ? coverage.may_lose_switches : is_source(stream->source, origin.source);
    coverage.may_lose_switches |= stream->may_lose_switches && stream->holds_only_losses;
  }
  for (const auto& [source, events, until_ns] : trace.info.overwritten) {
    const bool has_switches = is_source(source, origin.source);
    if (has_switches && !is_lossy) coverage.narrow(until_ns, INT64_MAX);
    if (has_switches || is_source(source, tracefs_source) || is_source(source, perf_source) ||
        is_source(source, bpf_stack_source))
      coverage.overwritten_until_ns = std::max(coverage.overwritten_until_ns, until_ns);
  }
}

}  // namespace

bool is_written_by_weft(const model::Environment& environment) {
  return !model::environment_entry(environment, "weft_layout").empty();
}

void declare(model::Trace& trace) {
  const std::string_view statement = trim(model::environment_entry(trace.info.environment, switches_entry));
  const SwitchOrigin origin = statement.empty() ? infer_origin(trace) : parse_origin(statement);
  const SwitchEvents switches = origin.source == bpf_switch_source ? SwitchEvents::bpf
                                : origin.has_originals             ? SwitchEvents::originals
                                                                   : SwitchEvents::stack_copies;
  for (EventType& type : trace.event_types) {
    declare_role(type, switches);
    if (model::role_of(type) == model::Role::none) declare_named_syscall(type, model::declare_meaning(type));
  }
  find_coverage(trace, origin);
  if (!statement.empty()) trace.coverage.stated_source = origin.source;
}

void state_coverage(const model::SwitchCoverage& coverage, model::Environment& environment) {
  if (coverage.begin_ns != INT64_MIN)
    environment.emplace_back(begin_entry, std::to_string(coverage.begin_ns));
  if (coverage.end_ns != INT64_MAX) environment.emplace_back(end_entry, std::to_string(coverage.end_ns));
  environment.emplace_back(loss_entry, coverage.may_lose_switches ? "1" : "0");
  if (coverage.stated_source.empty()) return;
  std::string statement = coverage.stated_source;
  if (coverage.is_throughout) statement.append(" ").append(throughout_word);
  if (coverage.marks_recorded_threads) statement.append(" ").append(marked_word);
  environment.emplace_back(switches_entry, std::move(statement));
}

}  // namespace weft::known_events
