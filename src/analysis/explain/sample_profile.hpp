#pragma once

#include <map>

#include "analysis/explain/explanation.hpp"
#include "analysis/explain/history.hpp"

namespace weft::analysis {

/// Adds up some samples.
class SampleProfile {
 public:
  void add(const PastSample& sample);
  /// The samples of one thread between two times.
  void add(std::span<const PastSample> samples, int64_t until_ns);

  /// Longest first. A sample stands for a whole period, so they are scaled to add up to `most_ns` at most.
  std::vector<FunctionTime> functions(StackTable& stacks, int64_t most_ns = INT64_MAX) const;
  /// Gives a running part its stack, functions, page faults and cause.
  void describe(Part& part, StackTable& stacks) const;

 private:
  std::map<StackId, int64_t> ns_by_stack_, faults_by_stack_;
};

}  // namespace weft::analysis
