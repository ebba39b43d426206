#pragma once

#include <span>
#include <vector>

#include <weft/event.hpp>

namespace weft::reader {

/// Empty if the trace does not say.
std::string_view hostname_of(const TraceInfo& trace);

/// Sets each trace's offset so that clocks with one base agree. Returns a warning for each trace whose clock
/// cannot be related to the others.
std::vector<Warning> align_clocks(std::span<TraceInfo> traces);

}  // namespace weft::reader
