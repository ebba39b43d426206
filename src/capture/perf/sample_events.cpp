#include "capture/perf/sample_events.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

ctf_writer::EventLayout sample_layout(const char* name, const char* period_name) {
  using ctf_writer::Number;
  return {.name = name,
          .fields = {{.name = "ip", .number = Number::hexadecimal},
                     {.name = period_name},
                     {.name = "in_kernel", .number = Number::boolean, .size = 1}}};
}

}  // namespace

void check_sample_rate(uint32_t hz) {
  const auto most_hz = leading_number(read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or(""));
  if (!most_hz || hz <= *most_hz) return;
  throw Error(EINVAL, fmt::format("cannot take {} samples a second", hz),
              fmt::format("kernel.perf_event_max_sample_rate is {}", *most_hz),
              "ask for fewer with --sample");
}

ctf_writer::EventLayout clock_sample_layout() { return sample_layout("cpu:sample", "period_ns"); }
ctf_writer::EventLayout page_fault_layout() { return sample_layout("cpu:page_fault", "period"); }

}  // namespace weft::capture
