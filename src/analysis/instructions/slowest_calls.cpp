#include "analysis/instructions/slowest_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "symbols/demangle.hpp"

namespace weft::analysis {
namespace {

bool took_longer(const Profile::Call& one, const Profile::Call& other) {
  return std::pair(one.duration_ns, other.index) > std::pair(other.duration_ns, one.index);
}

}  // namespace

void SlowestCalls::enter(const InstructionProfile& profile, const Entry& entry) {
  while (are_wanted_.size() < profile.functions.size()) {
    const std::string& name = profile.functions[are_wanted_.size()].name;
    const std::string plain = symbols::qualified_name(name);
    are_wanted_.push_back(name == pattern_ || glob_matches(pattern_, plain) ||
                          glob_matches("*::" + pattern_, plain));
  }
  open_.push_back({entry, profile.weight, profile.instructions});
}

void SlowestCalls::leave(const InstructionProfile& profile) {
  const OpenCall open = open_.back();
  open_.pop_back();
  const uint64_t duration_ns = profile.weight - open.weight;
  if (!are_wanted_[open.entry.function] ||
      (heap_.size() == count_ && (count_ == 0 || duration_ns <= heap_[0].duration_ns)))
    return;
  // A thread that weft attached to returns into functions that were called before that.
  const bool is_begun = open.entry.is_call && !(call_->is_whole_thread && open_.empty()) &&
                        (call_->dropped_instructions == 0 || open.instructions != instructions_before_call_);
  heap_.push_back({open.entry.node, call_->number, call_->tid,
                   call_->first_index + open.instructions - instructions_before_call_, duration_ns,
                   is_begun && (!has_call_ended_ || call_->end == TracedCall::End::returned)});
  std::ranges::push_heap(heap_, took_longer);
  if (heap_.size() <= count_) return;
  std::ranges::pop_heap(heap_, took_longer);
  heap_.pop_back();
}

void SlowestCalls::pass_time(const InstructionProfile& profile, const TracedCall& call, int64_t /*time_ns*/) {
  has_call_ended_ = std::exchange(call_, &call) == &call;
  if (!has_call_ended_) instructions_before_call_ = profile.instructions;
}

std::vector<Profile::Call> SlowestCalls::take(const Profile& profile) {
  if (std::ranges::count(are_wanted_, true) == 0) {
    std::vector<std::string> names;
    names.reserve(profile.functions.size());
    for (const Profile::Function& function : profile.functions)
      names.push_back(symbols::qualified_name(function.name));
    const std::string suggestion = suggest_names(pattern_, names);
    throw Error(ENOENT, fmt::format("no function that matches '{}' ran in the trace", pattern_), {},
                suggestion.empty() ? "'weft profile' lists those that did" : suggestion);
  }
  std::ranges::sort(heap_, took_longer);
  return std::move(heap_);
}

}  // namespace weft::analysis
