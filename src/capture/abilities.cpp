#include "capture/abilities.hpp"

#include <sys/utsname.h>

#include <cstring>

#include "capture/perf/event.hpp"
#include "capture/tracefs/available_events.hpp"
#include "capture/tracefs/pid_namespace.hpp"

namespace weft::capture {
namespace {

bool can_open_perf_tracepoint(const Tracefs& tracefs) {
  // Closing a tracepoint takes the kernel a while, so for root a software event stands in.
  if (::geteuid() == 0) return can_open_perf_event(perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
  const std::optional<KernelEvent> event = AvailableEvents(tracefs).load("sched:sched_switch");
  if (!event) return false;
  perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, event->format.id);
  attributes.sample_type = PERF_SAMPLE_RAW;
  return can_open_perf_event(attributes);
}

bool is_kernel_at_least(const char* release) {
  utsname machine{};
  return ::uname(&machine) == 0 && ::strverscmp(machine.release, release) >= 0;
}

void probe_tracefs_and_perf(Abilities& abilities) {
  std::optional<Tracefs> tracefs;
  try {
    tracefs = open_tracefs(TracefsUse::record);
  } catch (const Error& error) {
    abilities.refusal = error;
  }
  abilities.has_tracefs = tracefs.has_value();
  abilities.has_instance_stack_triggers = is_kernel_at_least("5.17");
  for (const char* name : explain_kernel_events) {
    if (tracefs && tracefs->top.has(event_folder(name))) abilities.kernel_events.insert(name);
  }

  perf_event_attr own = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  own.exclude_kernel = 1;
  abilities.has_perf = can_open_perf_event(own);
  abilities.has_perf_tracepoints = abilities.has_perf && tracefs && can_open_perf_tracepoint(*tracefs);
  if (!abilities.has_perf_tracepoints && !abilities.refusal) abilities.refusal = perf_error(errno, "stacks");
}

}  // namespace

Abilities probe_abilities(const RecordingOptions& options, bool is_bpf_refused) {
  Abilities abilities = {.is_in_host_pid_namespace = is_in_host_pid_namespace(), .has_bpf = !is_bpf_refused};
  if (options.explains() && is_bpf_refused) probe_tracefs_and_perf(abilities);
  return abilities;
}

}  // namespace weft::capture
