#pragma once

#include "analysis/profiles/stack_counter.hpp"
#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// Counts the time for which threads were blocked or runnable, at the stacks where they left the
/// CPU.
class OffCpuProfiler {
 public:
  OffCpuProfiler(Symbolizer& symbolizer, const StackRequest& request);

  /// Counts `ns` of an interval in which a thread was blocked or runnable, and ignores any other.
  void add(const Interval& interval, int64_t ns);
  Profile finish() && { return std::move(counter_).finish(); }

 private:
  StackCounter counter_;
  StackTable stacks_;
  Grouping grouping_;
  std::pair<int64_t, int64_t> last_wait_ = {0, INT64_MIN};  ///< Its thread and its end.
  std::unordered_map<uint64_t, StackCounter::Node> nodes_;  ///< By the node above, and the stack.
};

/// It changes the reader's selection. Throws Error if the trace does not say when threads ran.
Profile profile_off_cpu(Reader& reader, Symbolizer& symbolizer, const StackRequest& request);

}  // namespace weft::analysis
