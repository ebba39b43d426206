#pragma once

#include <weft/explain.hpp>

namespace weft::analysis {

/// Adds the numbers and texts of an event that begins or ends a span, but for those that only serve to pair
/// it. A name that is there already keeps its value.
void copy_span_fields(const Event& event, std::vector<SpanField>& fields);

}  // namespace weft::analysis
