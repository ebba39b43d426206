#include "present/instructions/difference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/instructions/code_text.hpp"

namespace weft::present {
namespace {

using analysis::CallDifference;

constexpr std::array side_names = {'A', 'B'};

std::span<const CallDifference::Function> largest(const CallDifference& difference, uint64_t limit) {
  return std::span(difference.functions).first(std::min<uint64_t>(limit, difference.functions.size()));
}

void put_text_parting(Output& output, const Comparison& comparison, const CallDifference& difference) {
  CodeText text(comparison.calls[0].log->code());
  const auto source_of = [&](const analysis::CodePlace& place) {
    const auto line = text.sources().line_at(place);
    return line ? fmt::format("      {}\n", text.source(*line)) : "";
  };
  if (const auto& last = difference.last_common) {
    output.put(fmt::format("The paths part after {}, at\n  {}  {}\n{}",
                           format_count_of(difference.common_instructions, "instruction"), describe(*last),
                           text.assembly(*last), source_of(*last)));
  } else {
    output.put("The paths differ from the start.\n");
  }
  for (const size_t side : {0, 1}) {
    const auto& next = difference.next[side];
    const bool is_branch = difference.last_common && difference.last_common->is_branch();
    const char* const action = !is_branch                      ? "goes to"
                               : difference.has_branched[side] ? "takes the branch, to"
                                                               : "falls through, to";
    output.put(
        next ? fmt::format("  {} {} {}\n{}", side_names[side], action, describe(*next), source_of(*next))
             : fmt::format("  {} ends there ({})\n", side_names[side],
                           replay::name_of(comparison.calls[side].call->end)));
  }
}

}  // namespace

void put_text_difference(Output& output, const Comparison& comparison, uint64_t limit) {
  const CallDifference difference = analysis::compare_calls(comparison.calls);
  size_t width = 7;
  for (const size_t side : {0, 1}) {
    const TracedCall& call = *comparison.calls[side].call;
    output.put(fmt::format("{}: call {} of {} in {}, {}\n", side_names[side], call.number,
                           plain(call.function), plain(comparison.traces[side]),
                           format_count_of(call.instructions, "instruction")));
    width = std::max(width, format_count(call.instructions).size() + 1);
  }
  output.end_line();
  if (difference.are_paths_same()) return output.put("The paths are the same.\n");
  put_text_parting(output, comparison, difference);
  if (difference.functions.empty()) return;

  output.put(fmt::format("\n{1:>{0}}  {2:>{0}}  {3:>{0}}  {4:>{0}}  {5:>{0}}  function\n", width, "B - A",
                         "self A", "self B", "calls A", "calls B"));
  for (const CallDifference::Function& function : largest(difference, limit)) {
    const auto& [first, second] = function.counts;
    output.put(fmt::format("{1:>{0}}  {2:>{0}}  {3:>{0}}  {4:>{0}}  {5:>{0}}  {6}", width,
                           (function.change() < 0 ? "-" : "+") + format_count(std::abs(function.change())),
                           format_count(first.self), format_count(second.self), format_count(first.calls),
                           format_count(second.calls), plain(function.name)));
    output.end_line();
  }
  if (limit < difference.functions.size())
    output.put(
        fmt::format("and {} smaller; -n shows more\n", format_count(difference.functions.size() - limit)));
}

void put_json_difference(Output& output, const Comparison& comparison, uint64_t limit) {
  const CallDifference difference = analysis::compare_calls(comparison.calls);
  CodeText text(comparison.calls[0].log->code());
  const auto put_place = [&](const std::optional<analysis::CodePlace>& place) {
    if (!place) return output.put("null");
    output.put('{');
    text.put_json(output, *place);
    output.put('}');
  };
  output.put(fmt::format(R"({{"same":{},"common_instructions":{},"last_common":)",
                         difference.are_paths_same(), difference.common_instructions));
  put_place(difference.last_common);
  for (const size_t side : {0, 1}) {
    const TracedCall& call = *comparison.calls[side].call;
    output.put(fmt::format(R"(,"{}":{{"trace":{},"call":{},"instructions":{},"next":)", side == 0 ? 'a' : 'b',
                           json_string(comparison.traces[side]), call.number, call.instructions));
    put_place(difference.next[side]);
    if (difference.next[side] && difference.last_common && difference.last_common->is_branch()) {
      output.put(fmt::format(R"(,"taken":{})", difference.has_branched[side]));
    }
    output.put('}');
  }
  output.put(R"(,"functions":[)");
  for (const CallDifference::Function& function : largest(difference, limit)) {
    if (&function != difference.functions.data()) output.put(',');
    output.end_line();
    const auto& [first, second] = function.counts;
    output.put(fmt::format(
        R"({{"symbol":{},"module":{},"change":{},"self_a":{},"self_b":{},"calls_a":{},"calls_b":{}}})",
        json_string(function.name), json_string(symbols::base_name(function.module)), function.change(),
        first.self, second.self, first.calls, second.calls));
  }
  output.put("]}\n");
}

}  // namespace weft::present
