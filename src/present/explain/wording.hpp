#pragma once

// An explanation in words. Names from the trace are in them as they are, so the caller escapes.

#include "analysis/explain/explanation.hpp"

namespace weft::present {

/// "45.0 ms in lookup_cache (service.cpp:57)", then a line for each further function, or link of the chain of
/// wakers: "released by refresher, which slept 45.0 ms in refresh_cache (service.cpp:31)".
std::vector<std::string> describe_part(const analysis::Part& part, analysis::StackTable& stacks);

/// "id=57 item=tea", or "at 1234.567890" for a span that has no fields.
std::string describe_fields(const analysis::ExplainedSpan& span);

/// "400 spans, median 300.0 us, p99 43.0 ms, max 47.0 ms; 1 more unfinished"
std::string describe_durations(const analysis::SpanKind& kind);

/// Whose time a span's parts are, where that is not plain; otherwise empty.
std::string_view describe_caveat(const analysis::ExplainedSpan& span);

/// "lookup_cache (service.cpp:57)"
std::string describe_frame(const Frame& frame);

/// What the trace lacks for a full explanation and how to get it, a sentence each.
std::vector<std::string> describe_shortfalls(const analysis::Explanation& explanation);

}  // namespace weft::present
