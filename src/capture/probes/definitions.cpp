#include "capture/probes/definitions.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "capture/tracefs/cpu_buffer.hpp"

namespace weft::capture {
namespace {

constexpr std::string_view group_prefix = "weft_";

const char* list_name(ProbeType type) {
  return type == ProbeType::uprobe ? "uprobe_events" : "kprobe_events";
}

}  // namespace

std::string uprobe_place(int descriptor, uint64_t offset) {
  return fmt::format("/proc/self/fd/{}:0x{:x}", descriptor, offset);
}

ProbeDefinitions::ProbeDefinitions(const Tracefs& tracefs)
    : tracefs_(tracefs),
      group_(fmt::format("{}{:x}_{:x}", group_prefix, kernel_clock_ns(), ::getpid())),
      cleanup_(tracefs.top.descriptor(), group_) {
  remove_abandoned();
}

/// Removes the probes of recorders whose cleanup process was killed too. The kernel refuses to remove a probe
/// that is in use, and a recorder starts to use its own well within a minute.
void ProbeDefinitions::remove_abandoned() const {
  constexpr uint64_t minute_ns = 60'000'000'000;
  for (const ProbeType type : {ProbeType::uprobe, ProbeType::kprobe}) {
    const std::string text = tracefs_.top.read(list_name(type)).value_or("");
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      take_until(line, ':');
      const std::string_view name = take_until(line, ' ');
      if (!name.starts_with(group_prefix) || name.find("/p") == std::string_view::npos) continue;
      const auto made_ns = leading_number(name.substr(group_prefix.size()), 16);
      if (made_ns && *made_ns > UINT32_MAX / 8 && *made_ns + minute_ns < kernel_clock_ns()) {
        append_probe_command(tracefs_.top.descriptor(), list_name(type), fmt::format("-:{}\n", name));
      }
    }
  }
}

KernelEvent ProbeDefinitions::define(ProbeType type, const std::vector<Probe>& probes) {
  std::string problem = fmt::format("cannot put a probe on {}", probes.at(0).what);
  if (!tracefs_.top.has(list_name(type))) {
    throw Error(ENOTSUP, problem,
                fmt::format("this kernel was built without {}",
                            type == ProbeType::uprobe ? "CONFIG_UPROBE_EVENTS" : "CONFIG_KPROBE_EVENTS"),
                "use a distribution's kernel");
  }
  if (count_ == ProbeCleanup::max_events)
    throw Error(E2BIG, problem, fmt::format("a recording can have {} probes", ProbeCleanup::max_events));
  const std::string name = fmt::format("p{}", count_++);
  cleanup_.add_event(type == ProbeType::uprobe);
  // The number is kretprobe's maxactive: how many calls can be in progress at once. The default is too small
  // for a function that sleeps.
  const char* const kind = type == ProbeType::kretprobe ? "r1024" : "p";
  for (const Probe& probe : probes) {
    if (append_probe_command(tracefs_.top.descriptor(), list_name(type),
                             fmt::format("{}:{}/{} {}\n", kind, group_, name, probe.text)))
      continue;
    const int code = errno;
    problem = fmt::format("cannot put a probe on {}", probe.what);
    if (code == EACCES || code == EPERM || code == EROFS)
      throw errno_error(code, problem, "run weft with sudo");
    if (type == ProbeType::uprobe) throw errno_error(code, problem);
    throw Error(code, problem, "the kernel does not allow one there",
                "choose a caller, or a tracepoint from 'weft list'");
  }
  std::string text = tracefs_.top.read(fmt::format("events/{}/{}/format", group_, name)).value_or("");
  auto format = ftrace::parse_event_format(group_, text, {});
  if (!format) throw Error(EIO, problem, "the kernel's description of it cannot be read");
  return {std::move(*format), std::move(text)};
}

}  // namespace weft::capture
