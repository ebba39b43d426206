#pragma once

// The `weft report` command that the page gives under each timeline, to be pasted into a shell.

#include <string>
#include <vector>

#include <weft/reader.hpp>

namespace weft::present {

/// The words that make another command read what `reader` does: the `paths` that it was opened with, and the
/// offsets that the user gave it. They are quoted for a shell, and hold no control characters.
std::string trace_arguments(const Reader& reader, const std::vector<std::string>& paths);

/// The command that prints the events of a stretch of time, without the trace's arguments.
std::string report_command(int64_t begin_ns, int64_t end_ns);

}  // namespace weft::present
