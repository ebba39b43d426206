#pragma once

// What a trace lacks, in words.

#include <weft/explain.hpp>

namespace weft::present {

/// For each of Explanation::notes, what is missing and how to get it.
std::vector<std::string> describe_notes(const Explanation& explanation);

/// "no events lost", "1,200 events lost"
std::string describe_losses(const Explanation& explanation);

/// Why no span is explained, for stderr. Empty if some are, or if a note says so already.
std::string describe_absence(const Explanation& explanation, const ExplainOptions& options);

/// The options that were given to choose spans: "--span and --filter".
std::string name_span_choice(const ExplainOptions& options);

}  // namespace weft::present
