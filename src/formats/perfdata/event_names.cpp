#include "formats/perfdata/event_names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace weft::perfdata {
namespace {

// By the attribute's `config`.
constexpr std::string_view hardware_names[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
constexpr std::string_view software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};

}  // namespace

std::string counted_name(const Attribute& attribute) {
  // On a machine with two kinds of core, the top half says which.
  const uint64_t config = attribute.config & UINT32_MAX;
  if (attribute.type == PERF_TYPE_HARDWARE && config < std::size(hardware_names))
    return std::string(hardware_names[config]);
  if (attribute.type == PERF_TYPE_SOFTWARE && config < std::size(software_names))
    return std::string(software_names[config]);
  std::string_view rest = attribute.name;
  std::string_view typed = take_until(rest, '/');
  // "cpu/mem-loads,ldlat=30/P" has a name, and "ibs_op//" and "cpu/event=0x3c/" have none.
  const std::string_view term = rest.substr(0, rest.find_first_of(",/"));
  if (!term.empty()) typed = term;
  if (attribute.type != PERF_TYPE_TRACEPOINT) typed = typed.substr(0, typed.find(':'));
  if (typed.empty()) return fmt::format("event_{}_{:#x}", attribute.type, attribute.config);
  constexpr size_t longest = 100;
  std::string name(typed.substr(0, longest));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '.'; },
      '_');
  return name;
}

bool is_clock(const Attribute& attribute) {
  return attribute.type == PERF_TYPE_SOFTWARE &&
         (attribute.config == PERF_COUNT_SW_CPU_CLOCK || attribute.config == PERF_COUNT_SW_TASK_CLOCK);
}

}  // namespace weft::perfdata
