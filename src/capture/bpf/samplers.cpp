#include "capture/bpf/samplers.hpp"

#include <sys/ioctl.h>

#include "capture/bpf/refusal.hpp"
#include "capture/perf/sample_events.hpp"

namespace weft::capture {

Samplers::Samplers(const BpfPrograms& programs, uint32_t sample_hz) {
  check_sample_rate(sample_hz);
  const auto open = [&](const char* program, uint64_t config, uint64_t period) {
    perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, config);
    attributes.sample_period = period;
    attributes.disabled = attributes.exclude_idle = 1;
    for (const uint32_t cpu : present_cpus()) {
      Descriptor event = open_perf_event(attributes, -1, static_cast<int>(cpu));
      if (!event && errno == ENODEV) continue;  // The CPU is offline.
      if (!event) {
        const Error error = perf_error(errno, "samples");
        throw BpfRefusal(error.code(), error.cause(), error.remedy());
      }
      programs.attach_to_perf_event(program, events_.emplace_back(std::move(event)));
    }
  };
  open("on_clock", PERF_COUNT_SW_CPU_CLOCK, sample_period_ns(sample_hz));
  open("on_page_fault", PERF_COUNT_SW_PAGE_FAULTS, faults_per_sample);
}

void Samplers::set_enabled(bool is_enabled) const {
  for (const Descriptor& event : events_)
    ::ioctl(event.get(), is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace weft::capture
