#include "capture/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "capture/triggers.hpp"
#include "wire/rules.hpp"

namespace weft::capture {
namespace {

// Not round numbers, so that samples do not fall into step with one of the program's timers. In a virtual
// machine a sample can take 13 microseconds from whatever runs, so a running service has fewer while it is
// busy.
constexpr uint32_t default_sample_hz = 997;
constexpr uint32_t busy_sample_hz = 99;
// Reading 50 of Python's frames more than doubles a sample's cost.
constexpr uint32_t deep_sample_hz = 331;

/// tracefs knows only the host's thread ids. Inside a pid namespace, those of running threads cannot be
/// learnt without signalling them.
bool can_tracefs_follow(const RecordingOptions& options, const Abilities& abilities) {
  return abilities.is_in_host_pid_namespace || !options.program.empty();
}

void plan_channel(const ChannelOptions& channel, bool can_use_tracefs, bool gives_samples_to_explain,
                  RecordingPlan& plan) {
  const ChannelSettings& settings = channel;
  plan.channels.push_back(settings);
  const bool uses_tracefs = can_use_tracefs && !channel.contexts.needs_perf();
  const bool has_graph = !channel.graphed_functions.empty();
  if (has_graph && !can_use_tracefs) {
    throw Error(ENOTSUP, "cannot record a function graph of a running process from inside a pid namespace",
                "tracefs knows only the host's thread ids",
                "run weft on the host, or let it start the program");
  }
  if (has_graph || (uses_tracefs && !channel.kernel_events.empty())) {
    TracefsPlan& tracefs = plan.tracefs.emplace_back(TracefsPlan{settings});
    if (uses_tracefs) tracefs.kernel_events = channel.kernel_events;
    tracefs.graphed_functions = channel.graphed_functions;
  }

  PerfPlan perf = {settings};
  if (!uses_tracefs) perf.kernel_events = channel.kernel_events;
  perf.probes = channel.probes;
  perf.sample_hz = gives_samples_to_explain ? 0 : channel.sample_hz;
  if (!perf.kernel_events.empty() || !perf.probes.empty() || perf.sample_hz != 0)
    plan.perf.push_back(std::move(perf));
}

/// --explain has a channel of its own, with the sizes and the mode of the one that it was given in.
ChannelSettings explain_channel(const ChannelOptions& asking) {
  return {
      .name = explain_channel_name,
      .buffer_bytes = asking.buffer_bytes,
      .overwrite = asking.overwrite,
      .contexts = {.stack_depth = asking.contexts.stack_depth, .stack_bytes = asking.contexts.stack_bytes}};
}

/// The entry that gets --explain's kernel events. That is one of the user's where possible, so that an event
/// which the user has picked as well is recorded once. Null if there is none.
template <class Entry>
Entry* find_shared_entry(std::vector<Entry>& entries, const ChannelSettings& explain) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.name == explain.name || (!entry.kernel_events.empty() && !entry.contexts.needs_perf() &&
                                          entry.overwrite == explain.overwrite);
  });
  return found == entries.end() ? nullptr : &*found;
}

void plan_explain_kernel_events(const ChannelSettings& channel, const Abilities& abilities,
                                bool can_use_tracefs, RecordingPlan& plan) {
  std::vector<Selection> events;
  for (const std::string name : explain_kernel_events) {
    // perf shows only a thread's departures from a CPU, so its own records of switches stand in for these.
    const bool needs_tracefs = name == "sched:sched_switch" || name == "sched:sched_waking";
    if (abilities.kernel_events.contains(name) && (can_use_tracefs || !needs_tracefs))
      events.push_back({name});
  }
  if (events.empty()) return;
  if (!can_use_tracefs) {
    std::ranges::copy(events, std::back_inserter(find_shared_entry(plan.perf, channel)->kernel_events));
    return;
  }
  TracefsPlan* entry = find_shared_entry(plan.tracefs, channel);
  if (entry == nullptr) {
    entry = &plan.tracefs.emplace_back(TracefsPlan{channel});
    entry->is_for_explain = true;
  }
  std::ranges::copy(events, std::back_inserter(entry->kernel_events));
  entry->has_interrupt_stacks = abilities.has_instance_stack_triggers;
}

std::string describe_shortfall(const Abilities& abilities, bool has_scheduler) {
  const char* const missing =
      has_scheduler ? abilities.has_perf ? "where threads wait" : "where threads wait and which functions run"
      : abilities.has_perf
          ? "where threads wait, who wakes them, their system calls and their time in the kernel"
          : "everything but the spans themselves";
  return fmt::format("--explain is missing {}\n  cause: {}\n  next: {}", missing, abilities.refusal->cause(),
                     abilities.refusal->remedy());
}

/// BPF gives all that `weft explain` needs. Without it, this takes as much as tracefs and perf give this
/// user.
void plan_explain(const RecordingOptions& options, const ChannelOptions& asking, const Abilities& abilities,
                  bool can_use_tracefs, RecordingPlan& plan) {
  const ChannelSettings channel = explain_channel(asking);
  plan.channels.push_back(channel);
  plan.checkpoints = channel;
  const uint32_t sample_hz = asking.sample_hz != 0 ? asking.sample_hz : default_sample_hz;
  if (abilities.has_bpf) {
    BpfPlan& bpf = plan.bpf.emplace(BpfPlan{channel, sample_hz});
    if (asking.sample_hz == 0 && options.program.empty()) bpf.busy_sample_hz = busy_sample_hz;
    if (asking.sample_hz == 0) bpf.deep_sample_hz = deep_sample_hz;
    bpf.drops_old_events = channel.overwrite || options.max_bytes != 0;
    bpf.finds_requests = options.finds_requests;
    bpf.follows_cgroup = options.is_of_cgroup;
    bpf.logged_command = options.arguments;
    return;
  }
  plan.quotas = channel;
  if (abilities.has_perf) {
    PerfPlan& perf = plan.perf.emplace_back(PerfPlan{channel});
    perf.sample_hz = sample_hz;
    perf.samples_faults = true;
    perf.has_own_switches = !abilities.has_tracefs || !can_use_tracefs;
    perf.has_scheduler_stacks = abilities.has_perf_tracepoints;
    perf.logged_command = options.arguments;
    perf.is_for_explain = true;
  }
  const bool has_scheduler =
      can_use_tracefs ? abilities.has_tracefs : abilities.has_perf && abilities.has_perf_tracepoints;
  if (has_scheduler) plan_explain_kernel_events(channel, abilities, can_use_tracefs, plan);
  if (abilities.refusal) plan.warnings.push_back(describe_shortfall(abilities, has_scheduler));
}

std::vector<TracepointPlan> plan_tracepoints(const std::vector<ChannelOptions>& channels) {
  std::vector<TracepointPlan> entries;
  for (const ChannelOptions& channel : channels) {
    if (!channel.tracepoints.empty()) entries.push_back({channel, channel.tracepoints});
  }
  if (entries.empty()) entries.push_back({channels.at(0), {{.pattern = "*"}}});
  // A program's request for a snapshot must be recorded, whatever -u picks.
  const auto picks_requests = [](const TracepointPlan& entry) {
    return std::ranges::any_of(entry.tracepoints, [](const Selection& selection) {
      return selection.filter.empty() &&
             wire::pattern_picks(selection.pattern.c_str(), snapshot_request_event, wire::SiteKind::event);
    });
  };
  if (std::ranges::none_of(entries, picks_requests))
    entries.front().tracepoints.push_back({.pattern = snapshot_request_event});
  return entries;
}

void warn_of_ignored_options(RecordingPlan& plan) {
  const auto is_blocking = [](const ChannelSettings& channel) { return channel.blocking; };
  if (std::ranges::any_of(plan.tracefs, is_blocking) || std::ranges::any_of(plan.perf, is_blocking))
    plan.warnings.emplace_back("--blocking does not apply to kernel events: the kernel never waits");
  for (const PerfPlan& perf : plan.perf) {
    if (perf.sample_hz == 0 || perf.contexts.states.empty()) continue;
    plan.warnings.push_back(fmt::format("samples have no '{}': the kernel gives it only with events",
                                        name_of(perf.contexts.states[0])));
  }
}

}  // namespace

RecordingPlan make_plan(const RecordingOptions& options, const Abilities& abilities) {
  RecordingPlan plan = {.program = options.program, .trusts_seccomp = options.trusts_seccomp};
  const bool can_use_tracefs = can_tracefs_follow(options, abilities);
  const auto asking = std::ranges::find_if(options.channels, &ChannelOptions::explains);
  for (auto channel = options.channels.begin(); channel != options.channels.end(); ++channel)
    plan_channel(*channel, can_use_tracefs, channel == asking, plan);
  if (asking != options.channels.end()) plan_explain(options, *asking, abilities, can_use_tracefs, plan);
  if (options.records_tracepoints) plan.tracepoints = plan_tracepoints(options.channels);
  warn_of_ignored_options(plan);
  return plan;
}

}  // namespace weft::capture
