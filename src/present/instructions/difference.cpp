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

void put_divergence(Output& output, const Comparison& comparison, const CallDifference& difference) {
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
  const CallDifference& difference = comparison.difference;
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
  put_divergence(output, comparison, difference);
  if (difference.functions.empty()) return;

  output.put(fmt::format("\n{1:>{0}}  {2:>{0}}  {3:>{0}}  {4:>{0}}  {5:>{0}}  function\n", width, "B - A",
                         "self A", "self B", "calls A", "calls B"));
  for (const CallDifference::Function& function : largest(difference, limit)) {
    const auto& [first, second] = function.counts;
    output.put(fmt::format("{1:>{0}}  {2:>{0}}  {3:>{0}}  {4:>{0}}  {5:>{0}}  {6}", width,
                           (function.change() < 0 ? "-" : "+") + format_count(std::abs(function.change())),
                           format_count(first.self), format_count(second.self), format_count(first.count),
                           format_count(second.count), plain(function.name)));
    output.end_line();
  }
  if (limit < difference.functions.size())
    output.put(
        fmt::format("and {} smaller; -n shows more\n", format_count(difference.functions.size() - limit)));
}

void put_json_difference(Output& output, const Comparison& comparison, uint64_t limit) {
  const CallDifference& difference = comparison.difference;
  CodeText text(comparison.calls[0].log->code());
  JsonWriter json(output);
  const auto write_place = [&](const std::optional<analysis::CodePlace>& place) {
    place ? json.object([&] { text.write(json, *place); }) : json.null();
  };
  json.begin_object();
  json.member("same", difference.are_paths_same());
  json.member("common_instructions", difference.common_instructions);
  json.key("last_common");
  write_place(difference.last_common);
  for (const size_t side : {0, 1}) {
    const TracedCall& call = *comparison.calls[side].call;
    json.key(side == 0 ? "a" : "b").begin_object();
    json.member("trace", comparison.traces[side]);
    json.member("call", call.number);
    json.member("instructions", call.instructions);
    json.key("next");
    write_place(difference.next[side]);
    if (difference.next[side] && difference.last_common && difference.last_common->is_branch())
      json.member("taken", difference.has_branched[side]);
    json.end_object();
  }
  json.key("functions").array(largest(difference, limit), [&](const CallDifference::Function& function) {
    json.break_line();
    json.begin_object();
    json.member("symbol", function.name);
    json.member("module", symbols::base_name(function.module));
    json.member("change", function.change());
    json.member("self_a", function.counts[0].self);
    json.member("self_b", function.counts[1].self);
    json.member("calls_a", function.counts[0].count);
    json.member("calls_b", function.counts[1].count);
    json.end_object();
  });
  json.end_object();
  output.end_line();
}

}  // namespace weft::present
