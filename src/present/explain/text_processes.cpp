#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/explain/places.hpp"
#include "present/explain/text.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

constexpr size_t max_listed_processes = 30, max_indent = 12;

class ProcessPrinter {
 public:
  ProcessPrinter(Output& output, std::span<const ProcessTimes> processes)
      : output_(output), processes_(processes), parents_(processes.size()), is_listed_(processes.size()) {
    // A pid can be used again, and then means the latest to have started.
    std::map<int64_t, size_t> by_pid;
    for (size_t index = 0; index < processes.size(); ++index) {
      parents_[index] = by_pid[processes[index].parent_pid];
      by_pid[processes[index].process.pid] = index;
    }
  }

  void put() {
    choose();
    output_.put_line(fmt::format("\n  {:>10}{:>10}{:>10}{:>10}  process", "start", "time", "CPU", "on path"));
    put_tree(0, 0);
    if (const auto count = static_cast<uint64_t>(std::ranges::count(is_listed_, false)); count != 0)
      output_.put_line(fmt::format("  and {} shorter; --json has all", format_count(count)));
  }

 private:
  /// Those with the most time on the critical path, then the longest, each with its ancestors.
  void choose() {
    const int64_t least_ns = (processes_[0].end_ns - processes_[0].begin_ns) / 100;
    std::vector<size_t> order(processes_.size());
    for (size_t index = 0; index < order.size(); ++index) order[index] = index;
    std::ranges::sort(order, std::greater(), [&](size_t index) {
      const ProcessTimes& times = processes_[index];
      return std::pair(times.critical_ns >= least_ns ? times.critical_ns : 0, times.end_ns - times.begin_ns);
    });
    size_t count = 0;
    for (const size_t chosen : order) {
      if (count >= max_listed_processes) break;
      for (size_t index = chosen; !is_listed_[index]; index = parents_[index], ++count)
        is_listed_[index] = true;
    }
  }

  void put_tree(size_t index, size_t depth) {
    const ProcessTimes& times = processes_[index];
    output_.put(fmt::format(
        "  {:>10}{:>10}{:>10}{:>10}  {:{}}", format_duration(times.begin_ns - processes_[0].begin_ns),
        format_duration(times.end_ns - times.begin_ns), format_duration(times.cpu_ns),
        times.is_critical ? format_duration(times.critical_ns) : "-", "", 2 * std::min(depth, max_indent)));
    put_plain(output_, describe_process(times.process));
    output_.end_line();
    for (size_t child = index + 1; child < processes_.size(); ++child) {
      if (is_listed_[child] && parents_[child] == index) put_tree(child, depth + 1);
    }
  }

  Output& output_;
  std::span<const ProcessTimes> processes_;
  std::vector<size_t> parents_;
  std::vector<bool> is_listed_;
};

}  // namespace

void put_text_processes(Output& output, const ExplainedSpan& command) {
  if (command.processes.size() > 1) ProcessPrinter(output, command.processes).put();
}

}  // namespace weft::present
