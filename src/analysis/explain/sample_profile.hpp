#pragma once

#include <map>

#include "analysis/explain/explanation.hpp"
#include "analysis/explain/history.hpp"

namespace weft::analysis {

/// Adds up samples by stack, and turns them into times by function.
class SampleProfile {
 public:
  void add(const PastSample& sample);
  /// The samples of one thread between two times.
  void add(std::span<const PastSample> samples, int64_t until_ns);
  /// Applies StackTable::within_call to every sample.
  void keep_within_call(const std::string& function, StackTable& stacks);

  /// Longest first, without the time in interrupts. A sample stands for a whole period, so they are scaled to
  /// add up to `max_ns`, unless they fall further short of it than chance explains in so many runs.
  std::vector<FunctionTime> functions(StackTable& stacks, int64_t max_ns, uint64_t run_count = 0) const;
  /// Divides a running part by cause, and gives each piece its stack, functions and page faults.
  std::vector<Part> divide(const Part& running, StackTable& stacks) const;
  /// Sets FunctionTime::typical_ns from these samples, which come from `span_count` spans. None can be added
  /// later.
  void set_typical_times(std::span<FunctionTime> functions, uint64_t span_count, StackTable& stacks);

 private:
  void fill_in(Part& part, StackTable& stacks) const;

  std::map<StackId, int64_t> ns_by_stack_, faults_by_stack_;
  int64_t longest_sample_ns_ = 0;
  std::map<std::string, std::map<std::string, int64_t>> ns_by_names_;  ///< By function, then caller.
};

/// A rare sample that lands in a short function, which every span runs, would give that milliseconds. This
/// takes out the functions that may be such. One with no typical time may usually take as long as the median
/// span.
void drop_chance_samples(Part& part, int64_t median_span_ns);

}  // namespace weft::analysis
