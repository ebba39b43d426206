#include "cli/explain_options.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/counts.hpp"
#include "model/filter.hpp"

namespace weft::cli {
namespace {

void parse_between(std::string_view names, EventPair& pair) {
  const bool has_two = std::ranges::count(names, ',') == 1;
  pair.begin = trim(take_until(names, ','));
  pair.end = trim(names);
  if (!has_two || pair.begin.empty() || pair.end.empty())
    throw UsageError{"--between takes two events with a comma between them, as in query__start,query__done"};
}

}  // namespace

std::vector<Option> explain_options(ExplainOptions& target, uint64_t most_spans) {
  using Text = const std::string&;
  return {
      {"--top", "COUNT", fmt::format("How many of the slowest spans to explain ({})", target.top),
       [&target, most_spans](Text text) { target.top = parse_count(text, 1, most_spans); }},
      {"--span", "GLOB", "Only these kinds of span: request, 'shop:*'; can be repeated",
       [&](Text pattern) { target.spans.push_back(pattern); }},
      {"--filter", "EXPR", "Only the spans whose fields match: 'id == 57'",
       [&](Text expression) {
         model::Filter::parse(expression);
         target.filter =
             target.filter.empty() ? expression : fmt::format("({}) && ({})", target.filter, expression);
       }},
      {"--between", "BEGIN,END",
       "Take these two events for the ends of a span, in place of the trace's spans",
       [&](Text names) {
         parse_between(names, target.between ? *target.between : target.between.emplace());
       }},
      {"--key", "FIELD",
       "Pair those events by this field, or by BEGIN_FIELD,END_FIELD, and not by their thread",
       [&](Text field) { (target.between ? *target.between : target.between.emplace()).key = field; }},
  };
}

}  // namespace weft::cli
