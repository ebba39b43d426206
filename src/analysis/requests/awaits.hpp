#pragma once

// Gives the time in which a request's task was suspended to the place where it awaited.

#include "analysis/explain/division.hpp"
#include "analysis/explain/history.hpp"

namespace weft::analysis {

/// A task is seen to have gone on within this time of what it awaited.
constexpr int64_t longest_resumption_ns = 20'000'000;

/// A thread's interval as the request has it. An idle wait of the event loop changes no task, so all of it
/// belongs to an await that was seen at any moment of it. `awaits` are in order.
PastInterval as_awaited(PastInterval interval, std::span<const Await> awaits, StackTable& stacks);

}  // namespace weft::analysis
