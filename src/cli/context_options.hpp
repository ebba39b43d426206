#pragma once

// The options for contexts, samples and probes.

#include "capture/options.hpp"
#include "cli/command.hpp"

namespace weft::cli {

/// They change the last of the channels that `recording` has at the time.
std::vector<Option> context_options(capture::RecordingOptions& recording);

/// Throws UsageError for a context that none of its channel's events can have.
void check_contexts(const capture::RecordingOptions& recording);

}  // namespace weft::cli
