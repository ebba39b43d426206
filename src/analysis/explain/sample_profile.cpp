#include "analysis/explain/sample_profile.hpp"

#include <set>

#include "analysis/kernel_work.hpp"
#include "analysis/python_frames.hpp"
#include "analysis/runtime_work.hpp"

namespace weft::analysis {
namespace {

/// The assumed minimum cost of a page fault, for judging whether faults can explain a part's time.
constexpr int64_t cheapest_fault_ns = 250;

/// What a fault on a new page takes. It is used for a long part that has few samples.
constexpr int64_t usual_fault_ns = 1000;

/// Reclaim or interrupts get a part of their own if they have one in this many of a running part's samples.
constexpr int64_t min_kernel_work_share = 20;

/// Each run on a CPU can have one sample fewer than its length suggests, but many runs even out.
constexpr uint64_t most_missed_samples = 3;

/// More than a sample stands for at the default rate, also when it is scaled to fill its part.
constexpr int64_t least_coarse_sample_ns = 2'500'000;

/// A function with one such sample is named only if its usual work would get one in fewer than 1 of this many
/// spans.
constexpr int64_t least_odds = 30;

bool is_in_interrupt(const NamedStack& stack) { return count_interrupt_frames(stack.kernel) != 0; }

/// One instruction of the kernel's loop over the handlers can have the most samples, so each stack is judged
/// by how many samples pass through its functions.
StackId hottest_interrupt(const std::map<StackId, int64_t>& weights, StackTable& stacks) {
  std::map<StackId, int64_t> interrupts;
  for (const auto& [id, ns] : weights) interrupts[stacks.interrupt_of(id)] += ns;
  std::map<std::string_view, int64_t> ns_by_function;
  for (const auto& [id, ns] : interrupts) {
    for (const Frame& frame : stacks.named(id).kernel) ns_by_function[frame.symbol] += ns;
  }
  return std::ranges::max_element(interrupts, {},
                                  [&](const auto& interrupt) {
                                    int64_t ns = 0;
                                    for (const Frame& frame : stacks.named(interrupt.first).kernel)
                                      ns += ns_by_function[frame.symbol];
                                    return ns;
                                  })
      ->first;
}

/// The library function that `own` called; empty for none.
std::string callee_of(std::span<const Frame> frames, const Frame* own) {
  if (own == nullptr) return {};
  // The library code in a C++ or Rust program's own file is mostly that of containers and iterators.
  const bool has_libraries_in_module =
      is_python(*own) || is_java_or_javascript(*own) || own->file.ends_with(".go");
  for (const Frame* inner = own; inner != frames.data();) {
    --inner;
    // These only join a virtual machine's own code to the program's.
    if (inner->module == "[jvm]" || inner->symbol.starts_with("Builtins_")) continue;
    if (inner->symbol.empty() || is_python_mark(*inner)) continue;
    if (has_libraries_in_module || inner->module_path != own->module_path) return short_name(*inner);
  }
  return {};
}

using CallerAndFunction = std::pair<std::string, std::string>;

CallerAndFunction names_of(std::span<const Frame> frames) {
  const Frame* const own = own_frame(frames);
  const Frame* const caller = own_caller(frames, own);
  return {caller != nullptr ? short_name(*caller) : "", own != nullptr ? short_name(*own) : "[kernel]"};
}

/// A function gets an entry for each caller that accounts for a quarter of its time, and one for the other
/// callers together.
std::vector<FunctionTime> by_function(const std::map<StackId, int64_t>& weights, StackTable& stacks) {
  constexpr int64_t min_caller_share = 4;
  std::map<CallerAndFunction, int64_t> by_caller;
  std::map<std::string, int64_t> totals;
  for (const auto& [id, weight] : weights) {
    const CallerAndFunction names = names_of(stacks.named(id).user);
    by_caller[names] += weight;
    totals[names.second] += weight;
  }
  struct Function {
    int64_t weight = 0, hottest_weight = 0;
    StackId hottest = no_stack;
    std::map<std::string, int64_t> callees;
    /// Samples of one loop differ in their addresses, so paths are told apart by names.
    std::map<std::vector<std::string_view>, std::pair<int64_t, StackId>> paths;
  };
  std::map<CallerAndFunction, Function> functions;
  for (const auto& [id, weight] : weights) {
    const std::vector<Frame>& frames = stacks.named(id).user;
    const Frame* const own = own_frame(frames);
    CallerAndFunction key = names_of(frames);
    if (by_caller[key] * min_caller_share < totals[key.second]) key.first.clear();
    Function& function = functions[key];
    std::vector<std::string_view> names;
    for (const Frame& frame : frames) {
      if (!frame.is_inlined || &frame >= own) names.push_back(frame.symbol);
    }
    auto& [path_weight, path_stack] = function.paths[names];
    if (path_weight == 0 || weight > weights.at(path_stack)) path_stack = id;
    if (const std::string callee = callee_of(frames, own); !callee.empty())
      function.callees[callee] += weight;
    function.weight += weight;
    path_weight += weight;
    if (path_weight < function.hottest_weight) continue;
    function.hottest_weight = path_weight;
    function.hottest = path_stack;
  }
  std::vector<FunctionTime> times;
  times.reserve(functions.size());
  for (const auto& [names, function] : functions) {
    FunctionTime& time =
        times.emplace_back(FunctionTime{names.second, names.first, function.weight, function.hottest});
    for (const auto& [callee, weight] : function.callees) {
      if (weight > time.callee_ns) std::tie(time.callee, time.callee_ns) = std::tie(callee, weight);
    }
  }
  std::ranges::sort(times, [](const auto& left, const auto& right) {
    return std::tie(right.ns, left.name, left.caller) < std::tie(left.ns, right.name, right.caller);
  });
  return times;
}

/// The innermost function of the hottest stack that nine in ten of the samples pass through. Empty if that is
/// the hottest function itself, or the framework that has called the user's.
std::string common_function(const std::map<StackId, int64_t>& weights, StackId hottest, StackTable& stacks) {
  std::map<std::string_view, int64_t> ns_by_symbol;
  int64_t total_ns = 0;
  for (const auto& [id, ns] : weights) {
    std::set<std::string_view> symbols;
    for (const Frame& frame : stacks.named(id).user) symbols.insert(frame.symbol);
    for (const std::string_view symbol : symbols) ns_by_symbol[symbol] += ns;
    total_ns += ns;
  }
  const std::span<const Frame> frames = stacks.named(hottest).user;
  const Frame* const own = own_frame(frames);
  if (own == nullptr) return {};
  const Frame* const common = std::find_if(own, frames.data() + frames.size(), [&](const Frame& frame) {
    return !is_of_runtime(frame) && (!is_of_library(frame) || is_of_library(*own)) &&
           !(is_java_or_javascript(*own) && is_of_virtual_machine(frame)) &&
           10 * ns_by_symbol[frame.symbol] >= 9 * total_ns;
  });
  return common != own && common != frames.data() + frames.size() ? short_name(*common) : "";
}

bool is_in_fault(const NamedStack& stack) {
  return std::ranges::any_of(stack.kernel, [](const Frame& frame) {
    return frame.symbol.ends_with("page_fault") || frame.symbol == "handle_mm_fault";
  });
}

}  // namespace

void SampleProfile::add(const PastSample& sample) {
  if (sample.cpu_ns != 0) ns_by_stack_[sample.stack] += sample.cpu_ns;
  longest_sample_ns_ = std::max<int64_t>(longest_sample_ns_, sample.cpu_ns);
  if (sample.page_faults != 0) faults_by_stack_[sample.stack] += sample.page_faults;
}

void SampleProfile::add(std::span<const PastSample> samples, int64_t until_ns) {
  for (const PastSample& sample : samples) {
    if (sample.end_ns > until_ns) break;
    add(sample);
  }
}

void SampleProfile::keep_within_call(const std::string& function, StackTable& stacks) {
  for (std::map<StackId, int64_t>* weights : {&ns_by_stack_, &faults_by_stack_}) {
    std::map<StackId, int64_t> within;
    for (const auto& [id, weight] : *weights) within[stacks.within_call(id, function)] += weight;
    *weights = std::move(within);
  }
}

std::vector<FunctionTime> SampleProfile::functions(StackTable& stacks, int64_t max_ns,
                                                   uint64_t run_count) const {
  std::map<StackId, int64_t> own;
  int64_t sampled_ns = 0;
  for (const auto& [id, ns] : ns_by_stack_) {
    sampled_ns += ns;
    if (!is_in_interrupt(stacks.named(id))) own.emplace(id, ns);
  }
  std::vector<FunctionTime> times = by_function(own, stacks);
  const int64_t tolerance_ns = std::min(
      sampled_ns, longest_sample_ns_ * static_cast<int64_t>(std::min(run_count, most_missed_samples)));
  if (sampled_ns == 0 || sampled_ns <= max_ns - tolerance_ns) return times;
  const double scale = static_cast<double>(max_ns) / static_cast<double>(sampled_ns);
  for (FunctionTime& function : times) {
    for (int64_t* ns : {&function.ns, &function.callee_ns})
      *ns = static_cast<int64_t>(static_cast<double>(*ns) * scale);
  }
  return times;
}

void SampleProfile::set_typical_times(std::span<FunctionTime> functions, uint64_t span_count,
                                      StackTable& stacks) {
  if (ns_by_names_.empty()) {
    for (const auto& [id, ns] : ns_by_stack_) {
      if (is_in_interrupt(stacks.named(id))) continue;
      const auto [caller, name] = names_of(stacks.named(id).user);
      ns_by_names_[name][caller] += ns;
    }
  }
  for (FunctionTime& function : functions) {
    const auto has_own_time = [&](const std::string& caller) {
      return !caller.empty() && std::ranges::any_of(functions, [&](const FunctionTime& other) {
        return other.name == function.name && other.caller == caller;
      });
    };
    int64_t total_ns = 0;
    for (const auto& [caller, ns] : ns_by_names_[function.name]) {
      if (function.caller.empty() ? !has_own_time(caller) : caller == function.caller) total_ns += ns;
    }
    function.typical_ns = total_ns / static_cast<int64_t>(span_count);
  }
}

void drop_chance_samples(Part& part, int64_t median_span_ns) {
  int64_t sampled_ns = 0;
  for (const FunctionTime& function : part.functions) sampled_ns += function.ns;
  if (part.cause != Cause::cpu || part.samples == 0) return;
  const int64_t sample_ns = sampled_ns / static_cast<int64_t>(part.samples);
  const auto is_chance = [&](const FunctionTime& function) {
    const int64_t usual_ns = function.typical_ns.value_or(median_span_ns);
    return 2 * function.ns < 3 * sample_ns && usual_ns > function.ns / least_odds;
  };
  if (sample_ns < least_coarse_sample_ns || std::erase_if(part.functions, is_chance) == 0) return;
  part.stack = part.functions.empty() ? no_stack : part.functions[0].stack;
  if (part.functions.size() < 2) part.within.clear();
}

std::vector<Part> SampleProfile::divide(const Part& running, StackTable& stacks) const {
  int64_t sampled_ns = 0;
  std::map<Cause, SampleProfile> by_cause;
  for (const auto& [id, ns] : ns_by_stack_) {
    const NamedStack& stack = stacks.named(id);
    sampled_ns += ns;
    if (is_in_interrupt(stack)) {
      by_cause[Cause::interrupts].ns_by_stack_[id] = ns;
    } else if (is_in_reclaim(stack.kernel)) {
      by_cause[Cause::reclaim].ns_by_stack_[id] = ns;
    } else if (has_python_mark(stack.user, model::python_gc_frame) || is_in_collector(stack.user)) {
      by_cause[Cause::gc].ns_by_stack_[id] = ns;
    }
  }
  std::vector<Part> parts;
  Part rest = running;
  SampleProfile own = *this;
  for (const auto& [cause, samples] : by_cause) {
    int64_t ns = 0;
    for (const auto& [id, weight] : samples.ns_by_stack_) ns += weight;
    // One sample in the kernel may have caught a few microseconds, but a collection is never so brief.
    if (ns * min_kernel_work_share < sampled_ns || (cause != Cause::gc && ns <= longest_sample_ns_)) continue;
    Part& part = parts.emplace_back(running);
    part.cause = cause;
    if (cause == Cause::gc) part.samples = (ns + longest_sample_ns_ - 1) / longest_sample_ns_;
    const double share = static_cast<double>(ns) / static_cast<double>(std::max(sampled_ns, running.ns));
    part.ns = std::min(rest.ns, static_cast<int64_t>(share * static_cast<double>(running.ns)));
    rest.ns -= part.ns;
    for (const auto& [id, weight] : samples.ns_by_stack_) own.ns_by_stack_.erase(id);
    part.functions = samples.functions(stacks, part.ns);
    part.stack =
        part.functions.empty() ? hottest_interrupt(samples.ns_by_stack_, stacks) : part.functions[0].stack;
  }
  if (rest.ns > 0) own.fill_in(parts.emplace_back(rest), stacks);
  return parts;
}

void SampleProfile::fill_in(Part& part, StackTable& stacks) const {
  int64_t sampled_ns = 0, faulting_ns = 0;
  bool has_kernel_stacks = false;
  for (const auto& [id, ns] : ns_by_stack_) {
    sampled_ns += ns;
    has_kernel_stacks |= !stacks.named(id).kernel.empty();
    if (is_in_fault(stacks.named(id)) && !is_in_interrupt(stacks.named(id))) faulting_ns += ns;
  }
  for (const auto& [id, count] : faults_by_stack_) part.page_faults += count;
  if (sampled_ns != 0) part.samples = (sampled_ns + longest_sample_ns_ - 1) / longest_sample_ns_;
  part.functions = functions(stacks, part.ns, part.count);
  if (!part.functions.empty()) part.stack = part.functions[0].stack;
  if (part.functions.size() > 1) part.within = common_function(ns_by_stack_, part.stack, stacks);

  // Without privileges the kernel's time has no samples, so it shows only as the time that they leave over.
  const auto fault_count = static_cast<int64_t>(part.page_faults);
  if (!has_kernel_stacks && fault_count * cheapest_fault_ns * 50 > part.ns)
    faulting_ns = part.ns - sampled_ns;
  const bool is_faulting = fault_count != 0 && faulting_ns * 2 > (has_kernel_stacks ? sampled_ns : part.ns);
  part.cause = is_faulting ? Cause::faults : Cause::cpu;
  const bool is_faulting_by_count = !is_faulting && part.ns >= least_coarse_sample_ns &&
                                    part.samples <= most_missed_samples &&
                                    fault_count * usual_fault_ns * 2 > part.ns;
  if (is_faulting_by_count) {
    part.cause = Cause::faults;
    part.functions.clear();
    part.within.clear();
  }
  if (is_faulting_by_count || (is_faulting && !has_kernel_stacks))
    part.stack = by_function(faults_by_stack_, stacks)[0].stack;
}

}  // namespace weft::analysis
