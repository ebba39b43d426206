#include "cli/doctor_checks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/bpf/bpf_source.hpp"
#include "capture/bpf/kernel_settings.hpp"
#include "capture/tracefs/available_events.hpp"
#include "capture/tracefs/instance.hpp"
#include "capture/tracefs/pid_namespace.hpp"
#include "wire/clock.hpp"

namespace weft::cli {
namespace {

using capture::Tracefs;

std::string setting(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

bool has_capability(int number) {
  const TaskStatus own = TaskStatus::own();
  return own.exists() ? (own.number("CapEff", 16) >> number & 1) != 0 : ::geteuid() == 0;
}

Finding check_tracepoints() {
  return {"tracepoints", true, "a program's own tracepoints need no privileges"};
}

Finding check_clock() {
  const std::string source = setting("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  const std::string counter = wire::counter_clocksource;
  if (source == counter)
    return {"clock", true, "tracepoints read the CPU's counter, scaled to CLOCK_MONOTONIC"};
  const std::string offered =
      setting("/sys/devices/system/clocksource/clocksource0/available_clocksource") + ' ';
  return {"clock", true,
          fmt::format("tracepoints call clock_gettime, as the kernel's clocksource is {}",
                      source.empty() ? "unknown" : source),
          offered.find(counter + ' ') == std::string::npos
              ? ""
              : "for cheaper events, boot with clocksource=" + counter};
}

Finding check_tracefs(std::optional<Tracefs>& found) {
  try {
    Tracefs tracefs = capture::open_tracefs(capture::TracefsUse::record);
    capture::remove_abandoned_instances(tracefs);
    capture::Instance(tracefs, 8192).set_recording(false);
    const std::string detail =
        fmt::format("{}; tracefs is {}{}",
                    format_count_of(capture::AvailableEvents(tracefs).names().size(), "kernel event"),
                    tracefs.mount_point.empty() ? "not mounted, so weft mounts it for itself"
                                                : "at " + tracefs.mount_point,
                    capture::is_in_host_pid_namespace() ? "" : "; ids are translated to this pid namespace");
    found = std::move(tracefs);
    return {"tracefs", true, detail};
  } catch (const Error& error) {
    return {"tracefs", false, error.cause().empty() ? error.problem() : error.cause(), error.remedy()};
  }
}

/// 0, or the errno of the refusal.
int try_perf(uint32_t type, uint64_t config, bool with_kernel) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  attributes.disabled = attributes.exclude_hv = 1;
  attributes.exclude_kernel = !with_kernel;
  const Descriptor event(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  return event ? 0 : errno;
}

bool perf_sees_kernel() { return try_perf(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true) == 0; }

/// Whether perf gives the fields of the kernel's events. Trying would take the kernel a while.
bool perf_sees_kernel_events() {
  return perf_sees_kernel() && (has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN) ||
                                setting("/proc/sys/kernel/perf_event_paranoid").starts_with('-'));
}

std::string perf_remedy(int paranoia) {
  // Debian's kernels ignore CAP_PERFMON when the setting is above 2, as it is by default.
  return ::geteuid() == 0
             ? "in a container, add CAP_PERFMON, or CAP_SYS_ADMIN if kernel.perf_event_paranoid is above 2, "
               "and "
               "allow perf_event_open in its seccomp profile"
             : fmt::format("run weft with sudo, or run 'sudo sysctl kernel.perf_event_paranoid={}'",
                           paranoia);
}

Finding check_perf() {
  const std::string paranoia = setting("/proc/sys/kernel/perf_event_paranoid");
  const int code = try_perf(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false);
  if (code == ENOSYS) {
    return {"perf", false, "this kernel has no perf_event_open",
            "use a kernel that is built with CONFIG_PERF_EVENTS"};
  }
  if (code != 0) {
    return {"perf", false,
            fmt::format("perf_event_open fails ({}); kernel.perf_event_paranoid is {}", std::strerror(code),
                        paranoia),
            code == EACCES || ::geteuid() == 0
                ? perf_remedy(1)
                : "in a container, allow perf_event_open in its seccomp profile"};
  }
  const bool has_counters = try_perf(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false) == 0;
  const std::string counters = fmt::format("{} hardware counters", has_counters ? "with" : "without");
  if (!perf_sees_kernel()) {
    return {"perf", true,
            fmt::format("user code only, as kernel.perf_event_paranoid is {}, {}", paranoia, counters),
            "for kernel code, " + perf_remedy(1)};
  }
  return {"perf", true, "user and kernel code, " + counters,
          perf_sees_kernel_events()
              ? ""
              : "for stacks on kernel events, such as where a thread waits, " + perf_remedy(-1)};
}

Finding check_bpf() {
  try {
    capture::open_bpf_source({{}, 1}, std::make_shared<capture::KernelStacks>());
    const std::string found = "--explain records through BPF, which is cheap enough to leave on";
    if (capture::read_kernel_settings().has_socket_tracepoints != 0) return {"bpf", true, found};
    return {"bpf", true, found + ", but finds no requests on sockets", "for those, use Linux 6.3 or later"};
  } catch (const Error& error) {
    return {"bpf", false, error.cause() + ", so --explain uses perf and tracefs, which cost more",
            error.remedy()};
  }
}

Finding check_user_events(const std::optional<Tracefs>& tracefs) {
  const std::string file = "/user_events_data";
  bool is_absent = tracefs && !tracefs->top.has(file.substr(1));
  std::string refusal = "tracefs is not mounted";
  std::string mounting = "sudo mount -t tracefs tracefs /sys/kernel/tracing && ";
  std::string top = "/sys/kernel/tracing";
  for (const std::string& point : capture::tracefs_mount_points()) {
    const std::string path = point.ends_with(file) ? point : point + file;
    if (Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC))) return {"user_events", true, "at " + path};
    is_absent = is_absent || errno == ENOENT;
    const char* const reason = std::strerror(errno);
    refusal = fmt::format("cannot open {}: {}", path, reason);
    mounting.clear();
    top = path.substr(0, path.size() - file.size());
  }
  if (is_absent) {
    return {"user_events", false,
            "this kernel has no user_events, so trace-cmd and perf cannot see tracepoints that way",
            "use Linux 6.4 or later with CONFIG_USER_EVENTS; weft itself does not need it"};
  }
  return {"user_events", false, refusal,
          fmt::format("{}run '{}sudo chmod o+x {} && sudo chmod o+rw {}{}'",
                      tracefs ? "" : "if the kernel has them, ", mounting, top, top, file)};
}

/// 0, or the errno of the refusal.
int try_ptrace_on_child() {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 ? 0 : errno);
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child) return errno;
  if (WIFSTOPPED(status)) {
    ::kill(child, SIGKILL);
    ::waitpid(child, &status, 0);
    return 0;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

Finding check_ptrace() {
  const std::string scope = setting("/proc/sys/kernel/yama/ptrace_scope");
  if (const int code = try_ptrace_on_child(); code != 0) {
    if (scope == "3") {
      return {"ptrace", false, "kernel.yama.ptrace_scope is 3, which forbids ptrace",
              "reboot with a lower kernel.yama.ptrace_scope"};
    }
    return {"ptrace", false, fmt::format("ptrace fails ({})", std::strerror(code)),
            scope == "2" ? "run weft with sudo, as kernel.yama.ptrace_scope is 2"
                         : "run weft outside a debugger; in a container, add CAP_SYS_PTRACE"};
  }
  if (has_capability(CAP_SYS_PTRACE))
    return {"ptrace", true, "programs that weft starts, and any running process"};
  if (scope.empty() || scope == "0")
    return {"ptrace", true, "programs that weft starts, and this user's running processes"};
  return {"ptrace", true, "only programs that weft starts, as kernel.yama.ptrace_scope is " + scope,
          "to attach, run weft with sudo, or run 'sudo sysctl kernel.yama.ptrace_scope=0'"};
}

/// `kind` is "uprobe" or "kprobe".
Finding check_probes(const std::string& kind, const char* subject, const char* option,
                     const std::optional<Tracefs>& tracefs) {
  const std::string name = kind + 's';
  const bool is_built = read_file(fmt::format("/sys/bus/event_source/devices/{}/type", kind)).has_value() ||
                        (tracefs && tracefs->top.has(kind + "_events"));
  if (!is_built) {
    return {name, false, fmt::format("this kernel has no {}", name),
            fmt::format("use a kernel that is built with {}", option)};
  }
  // Opened without O_TRUNC, which would remove everybody's probes.
  if (!tracefs || !tracefs->top.open(kind + "_events", O_WRONLY | O_APPEND))
    return {name, false, fmt::format("this user has no permission to make {}", name), "run weft with sudo"};
  const bool is_kernels = kind == "kprobe";
  if (is_kernels ? perf_sees_kernel_events() : perf_sees_kernel()) return {name, true, subject};
  return {name, false, fmt::format("this user can make {}, but perf refuses to record them", name),
          perf_remedy(is_kernels ? -1 : 1)};
}

}  // namespace

std::vector<Finding> examine_machine() {
  std::optional<Tracefs> tracefs;
  // The elements are evaluated in order, and the later ones need `tracefs`.
  return {check_tracepoints(),
          check_clock(),
          check_tracefs(tracefs),
          check_perf(),
          check_bpf(),
          check_user_events(tracefs),
          check_ptrace(),
          check_probes("uprobe", "probes on the functions of unmodified programs", "CONFIG_UPROBE_EVENTS",
                       tracefs),
          check_probes("kprobe", "probes on the kernel's functions", "CONFIG_KPROBE_EVENTS", tracefs)};
}

}  // namespace weft::cli
