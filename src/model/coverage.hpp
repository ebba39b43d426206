#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace weft::model {

/// What a trace guarantees about the scheduler's events. The defaults guarantee the least.
struct SwitchCoverage {
  /// Outside these times, some of the scheduler's events were overwritten or left out.
  int64_t begin_ns = INT64_MIN, end_ns = INT64_MAX;
  /// Before this time, the recorder overwrote scheduler events, or the stacks and samples that go with them.
  int64_t overwritten_until_ns = INT64_MIN;
  /// False if the trace's losses are known to contain no scheduler events.
  bool may_lose_switches = true;
  /// Whether switches were recorded from the trace's first event to its last. Otherwise only the time from
  /// the first switch to the last is known to be covered.
  bool is_throughout = false;
  /// Whether every recorded thread that leaves a CPU has an event of its own for that: an own switch or a
  /// switch's stack. Any other thread is then a bystander, of which the trace has only some switches.
  bool marks_recorded_threads = false;
  /// The source of the switches, if the trace states it and the last two guarantees. Empty if they are
  /// inferred.
  std::string stated_source;

  void narrow(int64_t from_ns, int64_t until_ns) {
    begin_ns = std::max(begin_ns, from_ns);
    end_ns = std::min(end_ns, until_ns);
  }
};

}  // namespace weft::model
