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

  /// Longest first.
  std::vector<FunctionTime> functions(StackTable& stacks) const;
  /// Gives a running part its stack, functions, page faults and cause.
  void describe(Part& part, StackTable& stacks) const;

 private:
  std::map<StackId, int64_t> ns_by_stack_, faults_by_stack_;
};

}  // namespace weft::analysis
