#pragma once

// The options for contexts, samples and probes.

#include "capture/options.hpp"
#include "cli/command.hpp"

namespace weft::cli {

/// Each option applies to the channel that is last in `recording` when it is parsed.
std::vector<Option> context_options(capture::RecordingOptions& recording);

/// Throws UsageError for a context that none of its channel's events can have.
void check_contexts(const capture::RecordingOptions& recording);

}  // namespace weft::cli
