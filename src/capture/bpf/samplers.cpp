#include "capture/bpf/samplers.hpp"

#include <sys/ioctl.h>

#include "capture/bpf/refusal.hpp"
#include "capture/perf/sample_events.hpp"

namespace weft::capture {
namespace {

void set_all_enabled(const std::vector<Descriptor>& events, bool is_enabled) {
  for (const Descriptor& event : events)
    ::ioctl(event.get(), is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace

Samplers::Samplers(const BpfPrograms& programs, const BpfPlan& plan) {
  check_sample_rate(plan.sample_hz);
  const auto open = [&](const char* program, uint64_t config, uint64_t period) {
    std::vector<Descriptor> events;
    perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, config);
    attributes.disabled = attributes.exclude_idle = 1;
    for (const uint32_t cpu : present_cpus()) {
      // The CPUs' clocks must not keep in step. A thread would often be sampled just as it waits for another,
      // which the other CPU's sample has held up.
      attributes.sample_period = period + period / 256 * (cpu % 13);
      Descriptor event = open_perf_event(attributes, -1, static_cast<int>(cpu));
      if (!event && errno == ENODEV) continue;  // The CPU is offline.
      if (!event) {
        const Error error = perf_error(errno, "samples");
        throw BpfRefusal(error.code(), error.cause(), error.remedy());
      }
      programs.attach_to_perf_event(program, events.emplace_back(std::move(event)));
    }
    return events;
  };
  faults_ = open("on_page_fault", PERF_COUNT_SW_PAGE_FAULTS, faults_per_sample);
  clocks_ = open("on_clock", PERF_COUNT_SW_CPU_CLOCK, sample_period_ns(plan.sample_hz));
  // Each rate has its own events, so that a sample always carries the right period.
  if (plan.busy_sample_hz != 0)
    busy_clocks_ = open("on_clock", PERF_COUNT_SW_CPU_CLOCK, sample_period_ns(plan.busy_sample_hz));
}

void Samplers::set_enabled(bool is_enabled) {
  is_enabled_ = is_enabled;
  set_all_enabled(faults_, is_enabled);
  enable_clocks();
}

void Samplers::set_busy(bool is_busy) {
  if (!busy_clocks_.empty() && std::exchange(is_busy_, is_busy) != is_busy) enable_clocks();
}

void Samplers::enable_clocks() const {
  set_all_enabled(clocks_, is_enabled_ && !is_busy_);
  set_all_enabled(busy_clocks_, is_enabled_ && is_busy_);
}

}  // namespace weft::capture
