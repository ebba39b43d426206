#pragma once

#include <weft/reader.hpp>

#include "model/coverage.hpp"

namespace weft::analysis {

/// What holds for every trace that has switches, in the reader's times. Empty if none has.
std::optional<model::SwitchCoverage> common_coverage(const Reader& reader);

/// Before this time, a recorder overwrote some of the kernel's events that explain a thread's time.
int64_t kernel_events_overwritten_until_ns(const Reader& reader);

}  // namespace weft::analysis
