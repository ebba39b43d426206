#pragma once

#include <weft/explain.hpp>

#include "cli/command.hpp"

namespace weft::cli {

/// --top, --span, --filter, --between and --key, which refer to `target`.
std::vector<Option> explain_options(ExplainOptions& target, uint64_t most_spans = 100'000);

}  // namespace weft::cli
