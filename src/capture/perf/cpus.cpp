#include "capture/perf/cpus.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

Descriptor open_clock(uint32_t cpu) {
  return open_perf_event(perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK), -1,
                         static_cast<int>(cpu));
}

uint64_t read_clock(const Descriptor& clock) {
  uint64_t ns = 0;
  return ::read(clock.get(), &ns, sizeof ns) == sizeof ns ? ns : 0;
}

bool is_online(uint32_t cpu) { return open_clock(cpu) || errno != ENODEV; }

bool is_running(const Descriptor& clock) {
  const uint64_t before_ns = read_clock(clock);
  // The scheduler's clock may move only with its tick.
  for (int attempt = 0; attempt < 20; ++attempt, ::usleep(1000)) {
    if (read_clock(clock) != before_ns) return true;
  }
  return false;
}

}  // namespace

std::vector<uint32_t> present_cpus() {
  const std::string list = read_file("/sys/devices/system/cpu/present")
                               .value_or(fmt::format("0-{}", ::sysconf(_SC_NPROCESSORS_CONF) - 1));
  std::vector<uint32_t> cpus;
  for (std::string_view rest = list; !rest.empty();) {
    std::string_view range = take_until(rest, ',');
    const uint64_t first = leading_number(take_until(range, '-')).value_or(0);
    for (uint64_t cpu = first; cpu <= leading_number(range).value_or(first); ++cpu)
      cpus.push_back(static_cast<uint32_t>(cpu));
  }
  if (cpus.empty()) cpus.push_back(0);
  return cpus;
}

bool can_follow_on(const PerfScope& scope, uint32_t cpu) { return !scope.is_per_cpu() || is_online(cpu); }

CpuWatch::CpuWatch(bool is_per_cpu) : is_per_cpu_(is_per_cpu) {
  for (const uint32_t cpu : present_cpus()) followed_[cpu] = is_per_cpu ? open_clock(cpu) : Descriptor();
}

void CpuWatch::warn_of_missed(Output& output) const {
  std::string missed;
  for (const uint32_t cpu : present_cpus()) {
    const auto found = followed_.find(cpu);
    if (found != followed_.end() && (!is_per_cpu_ || (found->second && is_running(found->second)))) continue;
    if (!is_per_cpu_ || is_online(cpu)) missed += fmt::format("{}{}", missed.empty() ? "" : ", ", cpu);
  }
  if (missed.empty()) return;
  output.warn(
      fmt::format("CPU {} came online during the recording; its samples, probes and events with stacks or "
                  "counters are missing from then on",
                  missed));
}

}  // namespace weft::capture
