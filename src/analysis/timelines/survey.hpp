#pragma once

// All that `weft view` shows of a trace besides its explanation, from one more pass.

#include <map>

#include "analysis/explain/explanation.hpp"
#include "analysis/profiles/call_tree.hpp"
#include "analysis/timelines/slow_wakeups.hpp"
#include "analysis/timelines/thread_names.hpp"
#include "analysis/timelines/timeline_filler.hpp"

namespace weft::analysis {

struct Survey {
  std::map<std::string, uint64_t> counts;  ///< Of the events, by name.
  int64_t first_ns = 0, last_ns = 0;
  std::vector<SlowWakeup> wakeups;  ///< Longest first.
  /// One for each of the explanation's spans, and then for each of `wakeups`.
  std::vector<Timeline> timelines;
  /// Of the threads in the timelines and the wake-ups' parts. They agree with the explanation's.
  ThreadNames names;
  // Each may be empty.
  Profile samples, off_cpu, off_cpu_in_spans, events;
};

/// `options` are the explanation's, and their `top` bounds the wake-ups too.
Survey survey(Reader& reader, Symbolizer& symbolizer, StackTable& stacks, const Explanation& explanation,
              const ExplainOptions& options, TimelineFiller::Describe describe);

}  // namespace weft::analysis
