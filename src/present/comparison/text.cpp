#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/comparison/comparison.hpp"
#include "present/explain/places.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

using analysis::Both;
using analysis::KindChange;
using analysis::PercentileChange;
using analysis::Verdict;

std::string title_of(const KindChange& kind) {
  return plain(kind.request.empty() ? kind.name : kind.name + ' ' + kind.request);
}

std::string signed_duration(const Both<int64_t>& ns) {
  return (ns[1] < ns[0] ? "-" : "+") + format_duration(std::max(ns[0], ns[1]) - std::min(ns[0], ns[1]));
}

std::string from_to(const Both<int64_t>& ns) {
  return format_duration(ns[0]) + " -> " + format_duration(ns[1]);
}

std::string_view verdict_word(Verdict verdict) {
  constexpr std::string_view words[] = {"too few", "noise", "machine", "SLOWER", "faster"};
  return words[static_cast<size_t>(verdict)];
}

std::string percentile_cells(const KindChange& kind, const PercentileChange& change) {
  if (kind.count[0] != 0 && kind.count[1] != 0)
    return fmt::format("{:>21} {:>+6.0f}% {:<7}", from_to(change.ns), change.percent(),
                       verdict_word(change.verdict));
  const auto cell = [&](size_t side) {
    return kind.count[side] != 0 ? format_duration(change.ns[side]) : "none";
  };
  return fmt::format("{:>21} {:15}", cell(0) + " -> " + cell(1), "");
}

void put_kinds(Output& output, std::span<const KindChange> kinds) {
  constexpr size_t widest_aligned_title = 48;
  size_t width = 4, count_width = 5;
  const auto counts = [](const KindChange& kind) {
    return format_count(kind.count[0]) + " -> " + format_count(kind.count[1]);
  };
  for (const KindChange& kind : kinds) {
    width = std::max(width, std::min(title_of(kind).size(), widest_aligned_title));
    count_width = std::max(count_width, counts(kind).size());
  }
  output.put(fmt::format("{:<{}}  {:>{}}  {:>21} {:15}  {:>21}\n", "span", width, "count", count_width,
                         "median", "", "p99"));
  for (const KindChange& kind : kinds) {
    std::string row = fmt::format("{:<{}}  {:>{}}  {}  {}", title_of(kind), width, counts(kind), count_width,
                                  percentile_cells(kind, kind.median), percentile_cells(kind, kind.p99));
    if (kind.unfinished != Both<uint64_t>{})
      row += fmt::format("  unfinished: {} -> {}", kind.unfinished[0], kind.unfinished[1]);
    output.put(row.substr(0, row.find_last_not_of(' ') + 1) + '\n');
  }
}

void put_causes(Output& output, const KindChange& kind, const PercentileChange& change,
                std::string_view percentile) {
  constexpr size_t most_functions = 3;
  if (change.verdict == Verdict::noise || (change.causes.empty() && !change.is_change())) return;
  const char* const remark = change.verdict == Verdict::too_few
                                 ? ", though there are too few to rule out noise"
                             : change.verdict == Verdict::machine ? ", as other programs had the CPU"
                                                                  : "";
  output.put(fmt::format("\n{}: the {} is {} {}{}\n", title_of(kind), percentile,
                         signed_duration(change.ns).substr(1),
                         change.ns[1] > change.ns[0] ? "longer" : "shorter", remark));
  if (change.causes.empty())
    return output.put(
        "  The traces do not show why, which needs what 'weft record --explain' records of such spans.\n");
  // Whatever is under a twentieth of the difference is left out.
  const auto matters = [&](const Both<int64_t>& ns) {
    return std::abs(ns[1] - ns[0]) >= std::abs(change.ns[1] - change.ns[0]) / 20;
  };
  for (const analysis::CauseChange& cause : change.causes) {
    if (!matters(cause.ns)) continue;
    output.put(fmt::format("  {:>10}  {:<11} {}\n", signed_duration(cause.ns), name_of(cause.cause),
                           from_to(cause.ns)));
    size_t shown = 0;
    for (const analysis::FunctionChange& function : cause.functions) {
      if (!matters(function.ns) || shown++ >= most_functions) continue;
      const StackFrame frame = {
          .symbol = function.name, .function = function.name, .file = function.file, .line = function.line};
      output.put(
          fmt::format("    {:>10}  in {}\n", signed_duration(function.ns), plain(describe_frame(frame))));
    }
  }
}

void put_shares(Output& output, const analysis::RecordingComparison& comparison, const Both<uint64_t>& cpu_ns,
                uint64_t limit) {
  output.put(fmt::format("\nOn the CPU: {} -> {}.", format_duration(cpu_ns[0]), format_duration(cpu_ns[1])));
  if (comparison.functions.empty()) return output.put(" No function's share of that changed beyond noise.\n");
  output.put(" These functions' shares of that changed:\n");
  for (const analysis::ShareChange& function : comparison.functions) {
    if (limit-- == 0) break;
    output.put(fmt::format("  {:5.1f}% -> {:5.1f}%  {:>21}  {}\n", function.percent[0], function.percent[1],
                           format_duration(function.ns[0]) + " -> " + format_duration(function.ns[1]),
                           plain(function.name)));
  }
}

}  // namespace

void put_text_comparison(Output& output, const analysis::RecordingComparison& comparison, uint64_t limit) {
  output.put(fmt::format("From {} to {}", plain(comparison.paths[0]), plain(comparison.paths[1])));
  const auto has = [&](Verdict verdict) {
    return std::ranges::count_if(comparison.kinds, [&](const KindChange& kind) {
      return kind.median.verdict == verdict || kind.p99.verdict == verdict;
    });
  };
  if (comparison.kinds.empty()) {
    output.put(": neither has spans.\n");
  } else {
    output.put(has(Verdict::slower) + has(Verdict::faster) == 0
                   ? ": no span can be said to have changed.\n\n"
                   : fmt::format(": {} slower, {} faster.\n\n", has(Verdict::slower), has(Verdict::faster)));
    const auto shown = std::span(comparison.kinds).first(std::min<uint64_t>(limit, comparison.kinds.size()));
    put_kinds(output, shown);
    if (shown.size() < comparison.kinds.size())
      output.put(
          fmt::format("and {} more; -n shows them\n", format_count(comparison.kinds.size() - shown.size())));
    for (const KindChange& kind : shown) {
      put_causes(output, kind, kind.median, "median");
      put_causes(output, kind, kind.p99, "p99");
    }
  }
  if (comparison.cpu_ns) put_shares(output, comparison, *comparison.cpu_ns, limit);
}

}  // namespace weft::present
