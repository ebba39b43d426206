#include <fmt/core.h>

#include <algorithm>

#include "analysis/timelines/slow_wakeups.hpp"
#include "base/units.hpp"
#include "present/explain/notes.hpp"
#include "present/explain/text.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

std::string cell(int64_t ns) { return fmt::format("{:>11}", ns != 0 ? format_duration(ns) : "-"); }

std::string thread_cells(const ThreadInfo& thread) {
  return fmt::format("  {:16}{:>8}", escaped(put_plain, thread.comm), thread.tid);
}

void put_worst_latencies(Output& output, const std::vector<analysis::SlowWakeup>& wakeups) {
  if (wakeups.empty()) return;
  output.put(fmt::format("\nWorst wake-up latencies\n  {:16}{:>8}{:>11}{:>5}  woken at\n", "thread", "tid",
                         "latency", "CPU"));
  for (const analysis::SlowWakeup& wakeup : wakeups) {
    const ThreadTimes::Latency& latency = wakeup.latency;
    output.put(fmt::format("{}{}{:>5}  ", thread_cells(wakeup.thread), cell(latency.ns), latency.cpu));
    output.put_seconds(latency.woken_ns);
    output.end_line();
  }
}

}  // namespace

void put_text_threads(Output& output, const Explanation& explanation, size_t top) {
  const std::vector<ThreadTimes>& threads = explanation.threads;
  output.put(fmt::format("{}; {}\n  {:16}{:>8}{:>11}{:>11}{:>11}{:>11}{:>11}{:>15}\n",
                         format_count_of(threads.size(), "thread"), describe_losses(explanation), "thread",
                         "tid", "running", "runnable", "blocked", "unknown", "wake-ups", "worst latency"));
  for (const ThreadTimes& times : std::span(threads).first(std::min(threads.size(), top))) {
    output.put(thread_cells(times.thread));
    for (const int64_t ns : times.ns) output.put(cell(ns));
    output.put(fmt::format("{:>11}    {}", format_count(times.wakeups),
                           cell(times.worst_latencies.empty() ? 0 : times.worst_latencies[0].ns)));
    output.end_line();
  }
  if (threads.size() > top)
    output.put(fmt::format("  and {} more; --top shows them\n", format_count(threads.size() - top)));
  put_worst_latencies(output, analysis::slowest_wakeups(explanation, top));
}

}  // namespace weft::present
