#pragma once

#include "analysis/explain/explanation.hpp"
#include "cli/command.hpp"

namespace weft::cli {

/// --top, --span and --filter, which refer to `target`.
std::vector<Option> explain_options(analysis::ExplainOptions& target, uint64_t most_spans = 100'000);

/// The options that were given to choose spans, for a message.
inline std::string name_span_choice(const analysis::ExplainOptions& options) {
  return options.filter.empty() ? "--span" : options.spans.empty() ? "--filter" : "--span and --filter";
}

}  // namespace weft::cli
