#pragma once

// All that `weft view` shows of a trace besides its explanation, from one more pass.

#include <map>

#include "analysis/explain/explanation.hpp"
#include "analysis/profiles/profile.hpp"
#include "analysis/timelines/timeline_filler.hpp"

namespace weft::analysis {

struct Survey {
  /// A long wait for a CPU after a wake-up.
  struct SlowWakeup {
    Thread thread;
    ThreadTimes::Latency latency;
  };

  std::map<std::string, uint64_t> counts;  ///< Of the events, by name.
  int64_t first_ns = 0, last_ns = 0;
  /// Longest first. They take the place of spans in a trace that has none.
  std::vector<SlowWakeup> wakeups;
  /// One for each of the explanation's spans, or else of `wakeups`.
  std::vector<Timeline> timelines;
  // Each may be empty.
  Profile samples, off_cpu, off_cpu_in_spans, events;
};

/// `top` bounds the wake-ups.
Survey survey(Reader& reader, Symbolizer& symbolizer, StackTable& stacks, const Explanation& explanation,
              size_t top, TimelineFiller::Describe describe);

}  // namespace weft::analysis
