#pragma once

// Spans and their kinds in words. Text from the trace is not escaped.

#include <weft/explain.hpp>

namespace weft::present {

/// "id=57 item=tea", or "at 1234.567890" for a span that has no fields.
std::string describe_fields(const ExplainedSpan& span);

/// "400 spans, median 300.0 us, p99 43.0 ms, max 47.0 ms; 1 more unfinished"
std::string describe_durations(const SpanKind& kind);

/// A sentence on whose time the parts are, for a span that is not tied to one thread; otherwise empty.
std::string_view describe_caveat(const ExplainedSpan& span);

}  // namespace weft::present
