#pragma once

#include "analysis/explain/explanation.hpp"
#include "cli/command.hpp"

namespace weft::cli {

/// --top, --span and --filter, which refer to `target`.
std::vector<Option> explain_options(analysis::ExplainOptions& target, uint64_t most_spans = 100'000);

}  // namespace weft::cli
