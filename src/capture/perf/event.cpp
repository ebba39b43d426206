#include "capture/perf/event.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <ctime>

#include "base/files.hpp"
#include "base/text.hpp"

namespace weft::capture {

perf_event_attr perf_attributes(uint32_t type, uint64_t config) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

std::string PerfScope::name() const {
  return kind == system ? "the whole system" : kind == cgroup ? "the cgroup" : fmt::format("process {}", id);
}

void prepare_leader(perf_event_attr& attributes, const PerfScope& scope) {
  attributes.disabled = 1;
  attributes.enable_on_exec = scope.kind == PerfScope::launched;
  attributes.inherit = !scope.is_per_cpu();
  attributes.inherit_thread = attributes.inherit && !scope.inherits_in_processes;
}

Descriptor open_perf_event(const perf_event_attr& attributes, const PerfScope& scope, uint32_t cpu,
                           int leader) {
  const unsigned long flags =
      PERF_FLAG_FD_CLOEXEC | (scope.kind == PerfScope::cgroup ? PERF_FLAG_PID_CGROUP : 0);
  return Descriptor(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, scope.id, cpu, leader, flags)));
}

Descriptor open_perf_event(const perf_event_attr& attributes, pid_t tid, int cpu, int leader) {
  return Descriptor(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC)));
}

bool can_open_perf_event(perf_event_attr attributes) {
  attributes.disabled = 1;
  return static_cast<bool>(open_perf_event(attributes, 0, -1));
}

Error perf_error(int code, const std::string& what, const PerfScope& scope) {
  // The kernel makes the same check for a thread's events as for opening its maps.
  if (code == EACCES && scope.kind == PerfScope::thread &&
      !read_file(fmt::format("/proc/{}/maps", scope.id)) && errno == EACCES) {
    return {code, fmt::format("cannot record process {}", scope.id),
            "it belongs to another user, or has changed its user or made itself undumpable",
            "run weft with sudo"};
  }
  return perf_error(code, what);
}

Error perf_error(int code, const std::string& what) {
  const std::string problem = "cannot record " + what;
  if (code == EACCES || code == EPERM) {
    const std::string level = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("unknown");
    return {code, problem,
            fmt::format("the kernel refuses perf_event_open to this user (kernel.perf_event_paranoid is {})",
                        trim(level)),
            ::geteuid() == 0
                ? "in a container, add CAP_PERFMON, or CAP_SYS_ADMIN if that setting is above 2, and let the "
                  "seccomp profile allow perf_event_open"
                : "run weft with sudo; or lower the setting with sysctl, to 2 for samples of your own "
                  "programs and to -1 for kernel events"};
  }
  if (code == ENOSYS)
    return {code, problem, "this kernel or sandbox has no perf_event_open",
            "record without samples, probes, and stacks or counters on kernel events"};
  if (code == EMFILE) {
    return {code, problem,
            "perf needs a descriptor for each event, thread and CPU, and the limit has been reached",
            "pick fewer events, or raise 'ulimit -n'"};
  }
  return errno_error(code, problem);
}

}  // namespace weft::capture
