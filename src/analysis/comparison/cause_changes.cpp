#include "analysis/comparison/cause_changes.hpp"

#include <algorithm>

namespace weft::analysis {
namespace {

/// What the spans of one sample spent on one cause, in all.
struct CauseSum {
  struct Function {
    double ns = 0;
    const StackFrame* frame = nullptr;
  };
  double ns = 0, placed_ns = 0;
  bool is_sampled = false;
  std::map<std::string, Function> functions;

  void place(const std::string& name, const CallStack& stack, int64_t function_ns) {
    Function& function = functions[name];
    function.ns += static_cast<double>(function_ns);
    if (function.frame == nullptr && stack.place) function.frame = &stack.user[*stack.place];
    placed_ns += static_cast<double>(function_ns);
  }
};

std::map<Cause, CauseSum> sum_causes(const ExplainedSample& sample) {
  std::map<Cause, CauseSum> sums;
  for (const ExplainedSpan* const span : sample.spans) {
    for (const Part& part : span->parts) {
      CauseSum& sum = sums[part.cause];
      sum.ns += static_cast<double>(part.ns);
      for (const FunctionTime& function : part.functions) {
        sum.is_sampled = true;
        sum.place(function.name, sample.explanation->stacks.at(function.stack), function.ns);
      }
      const CallStack& stack = sample.explanation->stacks.at(part.stack);
      if (part.functions.empty() && stack.place) sum.place(stack.user[*stack.place].function, stack, part.ns);
    }
  }
  return sums;
}

bool is_behind_other_program(const Part& part, const ExplainedSpan& span) {
  if (part.cause != Cause::preempted && part.cause != Cause::runnable) return false;
  return !part.other ||
         (!part.other->is_recorded && (part.other->pid == 0 || part.other->pid != span.thread.pid));
}

}  // namespace

std::vector<CauseChange> compare_causes(const Both<ExplainedSample>& samples, bool is_slower) {
  std::map<Cause, std::pair<Both<int64_t>, std::map<std::string, FunctionChange>>> by_cause;
  for (const size_t side : {0, 1}) {
    const auto count = static_cast<double>(samples[side].spans.size());
    const std::map<Cause, CauseSum> sums = sum_causes(samples[side]);
    if (sums.size() == sums.count(Cause::unknown)) return {};
    for (const auto& [cause, sum] : sums) {
      auto& [ns, functions] = by_cause[cause];
      ns[side] = static_cast<int64_t>(sum.ns / count);
      // A span that is shorter than the period has a sample only now and then, which stands for the others
      // too.
      const double scale = sum.is_sampled && sum.placed_ns > 0 ? sum.ns / sum.placed_ns : 1;
      for (const auto& [name, function] : sum.functions) {
        FunctionChange& change = functions.try_emplace(name, FunctionChange{name}).first->second;
        change.ns[side] = static_cast<int64_t>(function.ns * scale / count);
        if (function.frame != nullptr)
          std::tie(change.file, change.line) = std::tie(function.frame->file, function.frame->line);
      }
    }
  }
  const auto against = [&](const auto& change) {
    return (change.ns[0] - change.ns[1]) * (is_slower ? 1 : -1);
  };
  std::vector<CauseChange> causes;
  for (auto& [cause, sums] : by_cause) {
    CauseChange& change = causes.emplace_back(CauseChange{cause, sums.first});
    for (auto& [name, function] : sums.second) change.functions.push_back(std::move(function));
    std::ranges::sort(change.functions, {}, against);
  }
  std::ranges::sort(causes, {}, against);
  return causes;
}

bool is_due_to_other_programs(const Both<ExplainedSample>& samples, const Percentile& percentile) {
  Both<int64_t> whole_ns{}, own_ns{};
  for (const size_t side : {0, 1}) {
    const int64_t count = std::ssize(samples[side].spans);
    for (const ExplainedSpan* const span : samples[side].spans) {
      int64_t ns = span->duration_ns();
      whole_ns[side] += ns / count;
      for (const Part& part : span->parts) {
        if (is_behind_other_program(part, *span)) ns -= part.ns;
        // The thread that it waited for can have been held up in the same way.
        for (const Part& other : part.meanwhile) ns -= is_behind_other_program(other, *span) ? other.ns : 0;
      }
      own_ns[side] += std::max<int64_t>(ns, 0) / count;
    }
  }
  const size_t slow = whole_ns[1] > whole_ns[0] ? 1 : 0;
  const int64_t own_gain_ns = own_ns[slow] - own_ns[1 - slow];
  return own_gain_ns < (whole_ns[slow] - whole_ns[1 - slow]) / 2 &&
         (own_gain_ns <= 0 || !cuts_between(own_ns, percentile));
}

}  // namespace weft::analysis
