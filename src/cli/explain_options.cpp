#include "cli/explain_options.hpp"

#include <fmt/core.h>

#include "cli/counts.hpp"
#include "model/filter.hpp"

namespace weft::cli {

std::vector<Option> explain_options(ExplainOptions& target, uint64_t most_spans) {
  using Text = const std::string&;
  return {
      {"--top", "COUNT", fmt::format("How many of the slowest spans to explain ({})", target.top),
       [&target, most_spans](Text text) { target.top = parse_count(text, 1, most_spans); }},
      {"--span", "GLOB", "Only these kinds of span: request, 'shop:*'; can be repeated",
       [&](Text pattern) { target.spans.push_back(pattern); }},
      {"--filter", "EXPR", "Only the spans whose beginning matches: 'id == 57'",
       [&](Text expression) {
         model::Filter::parse(expression);
         target.filter =
             target.filter.empty() ? expression : fmt::format("({}) && ({})", target.filter, expression);
       }},
  };
}

}  // namespace weft::cli
