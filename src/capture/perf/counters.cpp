#include "capture/perf/counters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "capture/perf/event.hpp"

namespace weft::capture {
namespace {

struct Known {
  std::string name;
  uint32_t type;
  uint64_t config;
};

std::vector<Known> known_counters() {
  std::vector<Known> known;
  // In the order of the kernel's numbers, with a name's other spelling after a space.
  const auto add_all = [&](uint32_t type, std::initializer_list<std::string_view> entries) {
    uint64_t config = 0;
    for (std::string_view names : entries) {
      while (!names.empty()) known.push_back({std::string(take_until(names, ' ')), type, config});
      ++config;
    }
  };
  add_all(PERF_TYPE_SOFTWARE, {"cpu-clock", "task-clock", "page-faults page-fault faults",
                               "context-switches cs", "cpu-migrations migrations", "minor-faults",
                               "major-faults", "alignment-faults", "emulation-faults"});
  add_all(PERF_TYPE_HARDWARE, {"cpu-cycles cycles", "instructions", "cache-references", "cache-misses",
                               "branch-instructions branches", "branch-misses", "bus-cycles",
                               "stalled-cycles-frontend idle-cycles-frontend",
                               "stalled-cycles-backend idle-cycles-backend", "ref-cycles"});
  uint64_t cache = 0;
  for (const char* name : {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch"}) {
    uint64_t config = cache++;
    for (const std::string_view access : {"load", "store", "prefetch"}) {
      known.push_back({fmt::format("{}-{}{}", name, access, access == "prefetch" ? "es" : "s"),
                       PERF_TYPE_HW_CACHE, config});
      known.push_back({fmt::format("{}-{}-misses", name, access), PERF_TYPE_HW_CACHE,
                       config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16});
      config += 1 << 8;
    }
  }
  return known;
}

bool counts_only_in_kernel(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_SOFTWARE && (attributes.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                   attributes.config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

}  // namespace

perf_event_attr find_counter(const std::string& name) {
  if (name.starts_with("raw:r")) {
    if (const auto code = leading_number(name.substr(5), 16)) return perf_attributes(PERF_TYPE_RAW, *code);
  }
  std::vector<std::string> names;
  for (const Known& known : known_counters()) {
    if (known.name == name) return perf_attributes(known.type, known.config);
    names.push_back(known.name);
  }
  throw Error(EINVAL, fmt::format("'{}' is not a counter", name), suggest_names(name, names),
              "use a name from 'perf list sw hw cache', as in perf:thread:page-faults");
}

Counters::Counters(std::vector<Counter> counters)
    : counters_(std::move(counters)), values_(counters_.size()) {
  for (const Counter& counter : counters_) {
    perf_event_attr& attributes = attributes_.emplace_back(find_counter(counter.name));
    if (can_open_perf_event(attributes)) continue;
    if (errno == EACCES && !counts_only_in_kernel(attributes)) {
      attributes.exclude_kernel = attributes.exclude_hv = 1;
      if (can_open_perf_event(attributes)) continue;
    }
    const int code = errno;
    if (code != ENOENT && code != EOPNOTSUPP && code != EINVAL && code != ENODEV)
      throw perf_error(code, "the counter " + counter.name);
    throw Error(code, fmt::format("the counter {} is not available", counter.name),
                "this CPU has no such hardware counter, or a virtual machine hides it",
                "use a software counter, such as perf:thread:task-clock or perf:thread:page-faults");
  }
}

void Counters::add_fields(std::vector<ctf_writer::FieldLayout>& context) const {
  for (const Counter& counter : counters_) {
    std::string name = (counter.is_per_cpu ? "perf_cpu_" : "perf_thread_") + counter.name;
    std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == ':'; }, '_');
    context.push_back({.name = std::move(name)});
  }
}

std::span<const uint64_t> Counters::update(uint32_t tid, uint32_t cpu, bool is_whole_cpu,
                                           std::span<const uint64_t> reading) {
  const size_t count = counters_.size();
  Accumulator& of_thread = threads_[tid];
  Accumulator& of_cpu = cpus_[cpu];
  of_thread.totals.resize(count);
  of_cpu.totals.resize(count);
  std::vector<uint64_t>& readings = (is_whole_cpu ? of_cpu : of_thread).readings;
  const size_t first = is_whole_cpu ? 0 : cpu * count;
  if (readings.size() < first + count) readings.resize(first + count);
  for (size_t index = 0; index < count; ++index) {
    if (index < reading.size() && reading[index] > readings[first + index]) {
      const uint64_t gain = reading[index] - std::exchange(readings[first + index], reading[index]);
      of_thread.totals[index] += gain;
      of_cpu.totals[index] += gain;
    }
    values_[index] = (counters_[index].is_per_cpu ? of_cpu : of_thread).totals[index];
  }
  return values_;
}

}  // namespace weft::capture
