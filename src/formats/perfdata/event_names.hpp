#pragma once

#include "formats/perfdata/records.hpp"

namespace weft::perfdata {

/// What a counter counts, as perf calls it but without its unit and modifiers: "cycles" for
/// "cpu_core/cycles/P". It has only letters, digits, '-', '_' and '.'.
std::string counted_name(const Attribute& attribute);

/// Whether its periods are nanoseconds of CPU time.
bool is_clock(const Attribute& attribute);

}  // namespace weft::perfdata
