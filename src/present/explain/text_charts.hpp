#pragma once

// A kind of span's charts, in block characters.

#include <weft/explain.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// Both scales are logarithmic, or a few slow spans would not show beside thousands of quick ones.
void put_histogram(Output& output, const SpanKind& kind);
/// A row each for the greatest duration, the 99th percentile and the median, on one logarithmic scale.
void put_over_time(Output& output, const SpanKind& kind);

}  // namespace weft::present
