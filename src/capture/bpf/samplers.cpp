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
    Events events;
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
  // Each rate has its own events, so that a sample always carries the right period.
  const auto open_clocks = [&](uint32_t hz) {
    return hz != 0 ? open("on_clock", PERF_COUNT_SW_CPU_CLOCK, sample_period_ns(hz)) : Events();
  };
  usual_clocks_ = open_clocks(plan.sample_hz);
  busy_clocks_ = open_clocks(plan.busy_sample_hz);
  deep_clocks_ = open_clocks(plan.deep_sample_hz);
}

void Samplers::set_enabled(bool is_enabled) {
  is_enabled_ = is_enabled;
  set_all_enabled(faults_, is_enabled);
  set_all_enabled(*clocks_, is_enabled);
}

void Samplers::set_load(bool is_busy, bool is_deep) {
  const Events* const wanted = is_busy && !busy_clocks_.empty()   ? &busy_clocks_
                               : is_deep && !deep_clocks_.empty() ? &deep_clocks_
                                                                  : &usual_clocks_;
  if (wanted == clocks_) return;
  set_all_enabled(*std::exchange(clocks_, wanted), false);
  set_all_enabled(*clocks_, is_enabled_);
}

}  // namespace weft::capture
